"""Runs a command in this process, which is far cheaper than starting one."""

from typer.testing import CliRunner

from tygel.cli.main import app


def command(*arguments, **env):
    """Raises the `TygelError` that the entry point would print."""
    unset = dict.fromkeys(("TYGEL_URL", "TYGEL_POLICY", "TYGEL_TOKEN", "TYGEL_DATA"))
    return CliRunner().invoke(app, list(map(str, arguments)), env=unset | env, catch_exceptions=False)
