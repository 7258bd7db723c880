"""Real Prometheus and Alertmanager on loopback, from the shipped files with their addresses and waits rewritten."""

import re
import subprocess
from contextlib import contextmanager

import httpx
import yaml

from tests.support.parts import program
from tests.support.ports import free_port
from tests.support.server import PATIENCE_SECONDS, ROOT, eventually

ALERTS = ROOT / "alerts"


def example(name):
    return yaml.safe_load((ALERTS / "examples" / f"{name}.yml").read_text())[0]


@contextmanager
def alertmanager(folder, receivers):
    """Yields a client for it."""
    config = yaml.safe_load(_hurried((ALERTS / "alertmanager.yml").read_text(), "group_wait|group_interval"))
    config |= {"receivers": receivers, "templates": [str(ALERTS / name) for name in config["templates"]]}
    (folder / "alertmanager.yml").write_text(yaml.safe_dump(config))
    command = [
        program("prometheus-alertmanager", "alertmanager"),
        f"--config.file={folder}/alertmanager.yml",
        f"--storage.path={folder}/alertmanager",
        "--cluster.listen-address=",
    ]
    with _serving(command, folder / "alertmanager.log") as client:
        yield client


@contextmanager
def prometheus(folder, workers, alertmanager_port, token):
    (folder / "rules.yml").write_text(_hurried((ALERTS / "rules.yml").read_text(), "for"))
    (folder / "token").write_text(token)
    config = yaml.safe_load(_hurried((ROOT / "deploy/prometheus.yml").read_text(), "evaluation_interval"))
    # This is also a scrape's timeout, which must be longer than Tygel's own wait for its store.
    config["global"]["scrape_interval"] = "3s"
    config["rule_files"] = [str(folder / "rules.yml")]
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{alertmanager_port}"]}]
    (job,) = config["scrape_configs"]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{worker.port}" for worker in workers]}]
    job["authorization"]["credentials_file"] = str(folder / "token")
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    command = [program("prometheus"), f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"]
    with _serving(command, folder / "prometheus.log") as client:
        yield client


def _hurried(config, keys):
    return re.sub(rf"(?m)^( +(?:{keys})): \w+$", r"\1: 1s", config)


@contextmanager
def _serving(command, log_file):
    address = f"127.0.0.1:{free_port()}"
    with log_file.open("wb") as log, httpx.Client(base_url=f"http://{address}", timeout=PATIENCE_SECONDS) as client:
        process = subprocess.Popen([*command, f"--web.listen-address={address}"], stdout=log, stderr=log)

        def ready():
            assert process.poll() is None, log_file.read_text()
            try:
                return client.get("/-/ready").is_success
            except httpx.TransportError:
                return False

        try:
            eventually(ready)
            yield client
        finally:
            process.kill()
            process.wait()
