from importlib.metadata import version

from tests.support.server import tygel
from tests.support.terminal import command

SLOW_TO_IMPORT = {"chdb", "clickhouse_connect", "fastapi", "httpx", "numpy", "pyarrow", "pydantic", "rich", "scipy"}


def test_help_loads_nothing_that_is_slow_to_import():
    done = tygel("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded and not loaded & SLOW_TO_IMPORT
    assert "replay" in done.stdout


def test_no_summary_of_a_command_is_cut_short():
    assert "...\n" not in command("--help", COLUMNS="80").stdout.partition("Commands:")[2]


def test_it_says_its_version():
    assert command("--version").stdout == f"tygel {version('tygel')}\n"
