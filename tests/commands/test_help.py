from tests.support.server import tygel

SLOW_TO_IMPORT = {"chdb", "clickhouse_connect", "fastapi", "httpx", "numpy", "pyarrow", "pydantic", "rich", "scipy"}


def test_help_loads_nothing_that_is_slow_to_import():
    done = tygel("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded and not loaded & SLOW_TO_IMPORT
    assert "replay" in done.stdout
