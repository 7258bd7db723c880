"""docker-compose.yml as docker-compose reads it, and whether the files that it mounts agree with it."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.support.server import ROOT
from tygel.policy.load import load_policy
from tygel.store.migrate import statements

USERS = (ROOT / "deploy/clickhouse/users.xml").read_text()


@pytest.fixture(scope="module")
def project(new_project):
    project = new_project()
    project.secrets = project.make_env()
    return project


@pytest.fixture(scope="module")
def services(project):
    return project.services()


def test_nothing_starts_without_secrets_and_each_is_random_private_and_kept(new_project, project):
    other = new_project()
    assert "run deploy/make-env first" in other.config().stderr
    secrets = other.make_env()
    assert len({*secrets.values(), *project.secrets.values()}) == 2 * len(secrets)
    assert (other.folder / ".env").stat().st_mode & 0o077 == 0
    assert other.make_env() == secrets


def test_no_password_is_fixed(project, services):
    for service in services.values():
        for name, value in service.get("environment", {}).items():
            assert not name.endswith(("PASSWORD", "TOKEN", "KEY")) or value in project.secrets.values(), name


def test_images_are_pinned_and_checked_and_ports_are_on_loopback(services):
    for name, service in services.items():
        assert {port["host_ip"] for port in service.get("ports", ())} <= {"127.0.0.1"}
        if "build" not in service:
            assert re.search(r":v?\d+\.\d+\.\d+", service["image"]), name
            assert service["healthcheck"]["test"]
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert re.match(r"FROM python:\d+\.\d+\.\d+", dockerfile)
    assert re.search(r"(?m)^USER [1-9]", dockerfile)


def test_each_mount_exists_and_is_read_only(project, services):
    for service in services.values():
        for mount in (volume for volume in service.get("volumes", ()) if volume["type"] == "bind"):
            assert (ROOT / Path(mount["source"]).relative_to(project.folder)).exists()
            assert mount["read_only"]


def test_each_service_is_given_the_variables_that_its_files_name(services):
    for policy in map(load_policy, (ROOT / "deploy/tygel").glob("*.yaml")):
        assert {token.secret_env for token in policy.tokens} <= services["worker-1"]["environment"].keys()
    assert set(re.findall(r'from_env="(\w+)"', USERS)) <= services["clickhouse"]["environment"].keys()
    provisioned = (ROOT / "dashboards/provisioning/datasources/tygel.yml").read_text()
    assert set(re.findall(r"\$(\w+)", provisioned)) <= services["grafana"]["environment"].keys()


def test_prometheus_scrapes_every_worker(services):
    (job,) = yaml.safe_load((ROOT / "deploy/prometheus.yml").read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": [f"{name}:8750" for name in services if name.startswith("worker")]}]


def test_clickhouse_reads_its_users_and_gives_them_the_grants_that_the_cluster_is_tested_with(services, tmp_path):
    # chDB needs the user `default`, and lacks the constraint, which server.xml turns on for a server.
    users = ElementTree.fromstring(USERS.replace("<changeable_in_readonly/>", ""))
    users.find("users").remove(users.find("users/default"))
    (tmp_path / "users.d").mkdir()
    ElementTree.ElementTree(users).write(tmp_path / "users.d/tygel.xml")
    (tmp_path / "users.xml").write_text(
        "<clickhouse><profiles><default/></profiles>"
        "<users><default><password/><access_management>1</access_management></default></users></clickhouse>"
    )
    (tmp_path / "config.d").mkdir()
    (tmp_path / "config.d/tygel.xml").write_text((ROOT / "deploy/clickhouse/server.xml").read_text())
    (tmp_path / "config.xml").write_text(
        f"<clickhouse><users_config>{tmp_path}/users.xml</users_config><user_directories>"
        f"<users_xml><path>{tmp_path}/users.xml</path></users_xml><memory/></user_directories></clickhouse>"
    )
    roles = statements((ROOT / "schemas/grants.sql").read_text().replace("CHANGEABLE_IN_READONLY", ""))
    asked = [f"SHOW GRANTS FOR {name}" for name in ("tygel", "grafana", "tygel_worker", "tygel_reader")]
    # A process can host one engine, and this one has another already.
    script = "import chdb, sys; c = chdb.connect(sys.argv[1]); [print(c.query(q), end='') for q in sys.argv[2:]]"
    command = [sys.executable, "-c", script, f"{tmp_path}/data?config-file={tmp_path}/config.xml", *roles, *asked]
    shown = subprocess.run(
        command, env=services["clickhouse"]["environment"], capture_output=True, text=True, check=True
    )
    grants = [line.rpartition(" ")[0] for line in shown.stdout.splitlines()]
    assert grants
    assert grants[: len(grants) // 2] == grants[len(grants) // 2 :]
