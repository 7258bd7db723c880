"""The compose stack without Docker: each service from its own variables and files, with addresses moved to loopback.

Kafka is set up by its image's own entrypoint class. ClickHouse is the test front, and there is no Grafana.
"""

import json
import re
import subprocess
import sys
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from dashboards.expand import queries
from scripts.kafka import JARS, JAVA_OPTIONS
from tests.support.clickhouse import PASSWORD, ClickHouse
from tests.support.kafka import Kafka
from tests.support.ports import free_port
from tests.support.prometheus import alertmanager, prometheus
from tests.support.receiver import Receiver
from tests.support.server import ROOT, TYGEL, Server, environment, eventually
from tygel.clock import wall_clock

pytestmark = pytest.mark.timeout(900)


class ImageKafka(Kafka):
    def __init__(self, folder, variables):
        super().__init__(folder)
        ports = {"19092": self.port, "9092": free_port(), "29093": free_port()}
        env = {
            name: re.sub(r"[\w.]*:(\d+)", lambda found: f"127.0.0.1:{ports[found[1]]}", value)
            for name, value in variables.items()
        }
        env |= {"KAFKA_LOG_DIRS": str(folder / "data"), "CLUSTER_ID": "OnlyTestsUseThisOne00w"}
        java = ["java", *JAVA_OPTIONS, "-cp", f"{JARS}/*"]
        for name in ("server.properties", "log4j2.yaml", "tools-log4j2.yaml"):
            (folder / name).touch()
        setup = ["setup", "-D", folder / "none", "-M", folder / "none", "-F", folder]
        subprocess.run([*java, "kafka.docker.KafkaDockerWrapper", *setup], env=environment(**env), check=True)
        self._command = [*java, "kafka.Kafka", folder / "server.properties"]


@pytest.fixture(scope="module")
def stack(new_project):
    project = new_project()
    folder, secrets, services = project.folder, project.make_env(), project.services(POLICY_FILE="demo.yaml")
    with ExitStack() as running:
        store = running.enter_context(ClickHouse(folder / "clickhouse"))
        kafka = running.enter_context(ImageKafka(folder / "kafka", services["kafka"]["environment"]))
        pages = running.enter_context(closing(Receiver()))
        receivers = [
            {"name": "pages", "webhook_configs": [{"url": pages.url}]},
            {"name": "notices"},
            {"name": "watchdog"},
        ]
        alerts = running.enter_context(alertmanager(folder, receivers))
        moved = {
            "kafka:19092": kafka.address,
            "tygel@clickhouse:8123": f"worker@127.0.0.1:{store.port}",
            secrets["TYGEL_CLICKHOUSE_PASSWORD"]: PASSWORD,
            "http://alertmanager:9093": str(alerts.base_url),
        }

        def here(text):
            return re.sub("|".join(moved), lambda found: moved[found[0]], text)

        workers = []
        for name in ("worker-1", "worker-2"):
            env = {key: here(value) for key, value in services[name]["environment"].items()}
            policy = (ROOT / "deploy" / env.pop("TYGEL_POLICY").removeprefix("/etc/")).read_text()
            workers.append(Server(folder / name, here(policy), env))
            running.callback(workers[-1].kill)
            workers[-1].start(wait=False)
        eventually(lambda: all(worker.ready() for worker in workers), timeout=240, every=0.3)
        metrics = running.enter_context(prometheus(folder, workers, alerts.base_url.port, secrets["PROMETHEUS_TOKEN"]))
        demo = subprocess.Popen([*TYGEL, *map(here, services["demo"]["command"]), "--hours=0.1"], env=environment())
        running.callback(demo.wait)
        running.callback(demo.kill)
        yield SimpleNamespace(workers=workers, metrics=metrics, pages=pages, secrets=secrets)


def value(stack, promql):
    found = stack.metrics.get("/api/v1/query", params={"query": promql}).json()["data"]["result"]
    return float(found[0]["value"][1]) if found else None


def figure(stack, title):
    (asked,) = (asked for asked in queries() if (asked.title, asked.kind) == (title, "stat"))
    return value(stack, asked.expanded(wall_clock(), wall_clock(), {"job": "tygel"}))


def test_the_images_health_check_passes(stack):
    check = json.loads(re.search(r"HEALTHCHECK[^[]*(.*)", (ROOT / "Dockerfile").read_text())[1])
    subprocess.run([sys.executable, "-c", check[-1].replace("8750", str(stack.workers[0].port))], check=True)


def test_the_demos_hijack_pages_with_a_link_to_the_published_port(stack):
    def hijack():
        alerts = [alert for attempt in list(stack.pages.attempts) for alert in json.loads(attempt.body)["alerts"]]
        return next((alert for alert in alerts if alert["labels"].get("rule") == "hijacked"), None)

    page = eventually(hijack, every=0.2)["annotations"]
    assert page["level_change"] == "bounded_autonomy → shadow"
    assert page["url"].startswith("http://127.0.0.1:8750/triggers/")


def test_with_two_workers_the_boards_count_each_thing_once(stack):
    operator = {"authorization": f"Bearer {stack.secrets['OPERATOR_TOKEN']}"}

    def agree():
        triggers = stack.workers[1].http.get("/v1/triggers", headers=operator).json()["triggers"]
        caps = sum((trigger["response"], trigger["status"]) == ("revoke", "firing") for trigger in triggers)
        return caps and [figure(stack, title) for title in ("Revocations", "Workers", "Judges")] == [caps, 2, 1]

    eventually(agree, every=0.5)
    eventually(lambda: value(stack, "count(tygel_unattributed_events)") == 1, every=0.5)
    eventually(lambda: value(stack, "count(tygel_kafka_lag_records)"), every=0.5)
