"""A whole worker in this process, so that its judge can be held still."""

import threading

import pytest
from fastapi.testclient import TestClient

from tests.support.events import hijack, run
from tests.support.server import eventually
from tygel.clock import wall_clock
from tygel.judge.judge import Judge
from tygel.policy.load import parse_policy
from tygel.serve import monitor as monitoring
from tygel.serve.home import Home
from tygel.settings import Settings
from tygel.web.app import create_app

URL = "http://127.0.0.1:8750"


@pytest.fixture
def hold(monkeypatch):
    """Makes a kind of look hang until the event that it returns is set."""
    released = threading.Event()

    def held(step):
        look = getattr(Judge, step)
        monkeypatch.setattr(Judge, step, lambda *arguments: (released.wait(), look(*arguments))[1])
        return released

    return held


@pytest.fixture
def monitor(database, hold):
    policy = parse_policy("grants: [{agent: hr, level: bounded_autonomy}]")
    worker = monitoring.Monitor(Home(database, database, b"key", None, False), Settings(), policy, URL, True)
    worker.start()
    eventually(lambda: not worker.unready())
    yield worker
    assert not worker.stop()


@pytest.fixture
def http(monitor):
    return TestClient(create_app(monitor), URL)


def level(http):
    return http.get("/v1/autonomy", params={"agent": "hr"}).json()["level"]


def test_a_stalled_judge_lowers_the_gate_and_caps_nothing_for_good(monkeypatch, monitor, http, hold):
    monkeypatch.setattr(monitoring, "UNJUDGED_LIMIT", 2)
    eventually(lambda: level(http) == "bounded_autonomy")
    released = hold("_urgent_findings")
    try:
        eventually(lambda: level(http) == "approval_every_action")
        eventually(lambda: "stalled" in http.get("/readyz").raise_for_status().text)
    finally:
        released.set()
    eventually(lambda: level(http) == "bounded_autonomy")
    assert not monitor.ledger.book.triggers


def test_a_blocker_does_not_wait_for_a_fold_that_hangs(http, hold):
    released = hold("_update_tally")
    try:
        http.post("/v1/events", json=[run("r-1", wall_clock()), hijack("r-1", wall_clock())]).raise_for_status()
        eventually(lambda: level(http) == "shadow")
    finally:
        released.set()
