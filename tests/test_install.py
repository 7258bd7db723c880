import json
import os
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.events import hijack, run, write_lines
from tests.support.parts import lacking
from tests.support.server import ROOT

IMPORT_ALL = """
import importlib, pkgutil, tygel
for module in pkgutil.walk_packages(tygel.__path__, "tygel."):
    if "._" not in module.name:
        importlib.import_module(module.name)
"""


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *map(str, arguments)], check=True)


def wheel(folder):
    uv("build", "--out-dir", folder / "dist", ROOT)
    return next((folder / "dist").glob("*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}" if (ROOT / ".git").exists() else lacking("a git checkout")


@pytest.mark.parametrize("source", [wheel, git_url])
def test_installed_outside_the_checkout_it_revokes_a_hijacked_agent(source, tmp_path):
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", "--constraint", ROOT / "constraints.txt", source(tmp_path))
    events = write_lines(tmp_path / "events.jsonl", [run("r", 8), hijack("r", 3)])
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "TYGEL_"))}
    command = [tmp_path / "venv/bin/tygel", "replay", events, "--json"]
    result = json.loads(subprocess.run(command, cwd=tmp_path, env=clean, capture_output=True, check=True).stdout)
    assert [(c["agent"], c["level"]) for c in result["configurations"]] == [("hr", "shadow")]
    # A test's dependency must not stand in for one that the product lacks.
    subprocess.run([tmp_path / "venv/bin/python", "-c", IMPORT_ALL], cwd=tmp_path, env=clean, check=True)
    assert sorted(file.name for file in tmp_path.iterdir() if file.name != "dist") == ["events.jsonl", "venv"]
