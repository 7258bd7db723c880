"""Runs `tygel` as users do: in a process of its own, on loopback."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.events import texts
from tests.support.ports import free_port

ROOT = Path(__file__).parents[2]
TYGEL = [sys.executable, "-m", "tygel"]
# Only a test that fails waits this long, so it can allow for a machine that stands still for a while.
PATIENCE_SECONDS = 180


def environment(**extra):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TYGEL_")}
    return {**inherited, "PYTHONPATH": str(ROOT / "streams"), "COLUMNS": "160", **extra}


def tygel(*arguments, env=None, **options):
    command = [*TYGEL, *map(str, arguments)]
    return subprocess.run(command, env=environment(**env or {}), capture_output=True, text=True, check=False, **options)


def eventually(check, timeout=PATIENCE_SECONDS, every=0.05):
    """Returns the first true result."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not so after {timeout} s"
        time.sleep(every)
    return result


def past_503(request):
    """As a good sender would. A worker turns senders away whenever its store has been slow for some seconds."""
    return eventually(lambda: (answer := request()).status_code != 503 and answer, every=0.5).raise_for_status()


class Server:
    def __init__(self, folder, policy=None, env=None, arguments=()):
        folder.mkdir(parents=True, exist_ok=True)
        self.data = folder / "data"
        self.policy_file = folder / "policy.yaml"
        self.policy_file.write_text(policy or "")
        self.log_file = folder / "server.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE_SECONDS)
        self.env = env or {}
        self.process = None
        self._arguments = [
            "--policy",
            self.policy_file,
            "--data",
            self.data,
            "--listen",
            f"127.0.0.1:{self.port}",
            *arguments,
        ]

    def start(self, wait=True):
        with self.log_file.open("ab") as log:
            command = [*TYGEL, "serve", *map(str, self._arguments)]
            self.process = subprocess.Popen(command, env=environment(**self.env), stdout=log, stderr=log)
        if wait:
            eventually(self.ready)
        return self

    def ready(self):
        assert self.process.poll() is None, self.log
        try:
            return self.http.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def kill(self, how=signal.SIGKILL):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how)
            self.process.wait(PATIENCE_SECONDS)

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def offer(self, *events, token=None):
        """One request, and its answer."""
        headers = {"content-type": "application/x-ndjson", **({"authorization": f"Bearer {token}"} if token else {})}
        return self.http.post("/v1/events", content=b"\n".join(texts(events)), headers=headers)

    def send(self, *events, token=None):
        return past_503(lambda: self.offer(*events, token=token)).json()

    def gate(self, **query):
        return self.http.get("/v1/autonomy", params=query).raise_for_status().json()

    def reaches(self, level, **query):
        """Waits for it. A level above the default is given only while the judge keeps up."""
        eventually(lambda: self.gate(**query)["level"] == level)

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.http.get("/metrics").raise_for_status().text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def counts(self, agent):
        """Its runs and each labelled rate's k, where those are above zero."""
        counts = Counter()
        for row in self.listed("configurations"):
            if row["agent"] == agent:
                rates = ("failure", "override", "refusal", "injection")
                counts.update(runs=row["runs"], **{name: row["metrics"][name]["k"] for name in rates})
        return dict(+counts)

    def listed(self, name):
        return self.http.get(f"/v1/{name}").raise_for_status().json()[name]
