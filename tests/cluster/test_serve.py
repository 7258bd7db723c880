"""The life of a worker with an embedded store."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from tests.support.engine import only
from tests.support.events import event, run
from tests.support.server import PATIENCE_SECONDS, ROOT, Server, eventually, tygel
from tygel.clock import wall_clock

GRANT = "grants: [{agent: hr, level: bounded_autonomy}]\n"


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("worker"), GRANT)
    try:
        yield server.start()
    finally:
        server.kill()


def test_a_bad_policy_is_refused_and_a_good_one_takes_force(worker):
    worker.policy_file.write_text("grnats: []\n")
    eventually(lambda: worker.metric("tygel_policy_reload_failing"))
    assert "grnats" in worker.log
    assert worker.ready()
    worker.reaches("bounded_autonomy", agent="hr")

    worker.policy_file.write_text(
        GRANT + only("{name: refused, kind: blocker, when: {type: refusal}, revoke_to: shadow}")
    )
    eventually(lambda: worker.log.count("judging, under the policy") == 2)
    worker.send(event("refusal", wall_clock(), run_id="r-1", agent="hr"))
    eventually(lambda: worker.gate(agent="hr")["level"] == "shadow")
    assert not worker.metric("tygel_policy_reload_failing")

    worker.policy_file.write_text(GRANT)
    worker.process.send_signal(signal.SIGHUP)
    eventually(lambda: worker.log.count("judging, under the policy") == 3)
    assert worker.gate(agent="hr")["level"] == "shadow"


def test_a_port_or_a_folder_in_use_is_named(worker, tmp_path):
    port = tygel("serve", "--listen", f"127.0.0.1:{worker.port}", "--data", tmp_path / "unused")
    folder = tygel("serve", "--listen", "127.0.0.1:0", "--data", worker.data)
    assert port.returncode and "already in use" in port.stderr and not (tmp_path / "unused").exists()
    assert folder.returncode and "another process is using the data folder" in folder.stderr


def test_sigterm_under_load_ends_cleanly_and_keeps_what_was_acknowledged(worker):
    acknowledged = []

    def keep_sending():
        with suppress(httpx.HTTPError):
            while True:
                acknowledged.append(worker.send(run(f"term-{len(acknowledged)}", wall_clock(), agent="term")))

    with ThreadPoolExecutor() as threads:
        sending = threads.submit(keep_sending)
        eventually(lambda: len(acknowledged) > 10)
        worker.kill(signal.SIGTERM)
        sending.result()
    assert worker.process.returncode == 0
    assert json.loads(worker.log.splitlines()[-1])["message"] == "stopped"
    worker.start()
    eventually(lambda: worker.counts("term") == {"runs": len(acknowledged)})


def test_the_process_exits_when_the_consuming_task_dies(serve, topics, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import tygel.intake.records as r\nr.batch_of = lambda *_: 1 / 0\n")
    worker = serve(env={**topics.env, "PYTHONPATH": os.pathsep.join([str(ROOT / "streams"), str(tmp_path)])})
    topics.send(run("r-1", 0))
    assert worker.process.wait(PATIENCE_SECONDS) == 1
    assert "the task kafka has died" in worker.log and "ZeroDivisionError" in worker.log
    assert topics.uncommitted() == 1
