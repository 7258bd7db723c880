import json
import os
import shutil
import subprocess

import pytest

from tests.support.parts import program
from tests.support.server import ROOT


class Project:
    """A copy of the compose files, so that .env is written outside the checkout."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(ROOT / "deploy", folder / "deploy")
        shutil.copy(ROOT / "docker-compose.yml", folder)

    def make_env(self):
        subprocess.run([self.folder / "deploy/make-env"], check=True, capture_output=True)
        return dict(line.split("=") for line in (self.folder / ".env").read_text().split())

    def config(self, **env):
        command = [program("docker-compose"), "--profile=demo", "config", "--format=json"]
        env |= {"PATH": os.environ["PATH"], "HOME": str(self.folder)}
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True, check=False)

    def services(self, **env):
        resolved = self.config(**env)
        assert (resolved.returncode, resolved.stderr) == (0, "")
        return json.loads(resolved.stdout)["services"]


@pytest.fixture(scope="module")
def new_project(tmp_path_factory):
    return lambda: Project(tmp_path_factory.mktemp("compose"))
