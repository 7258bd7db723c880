"""An embedded store on a small tmpfs, which is mounted in a namespace of the worker's own."""

import errno
import subprocess
from pathlib import Path

import pytest

from tests.support import server
from tests.support.events import hijack, run
from tests.support.parts import lacking, program
from tests.support.server import eventually
from tygel.clock import wall_clock

BATCH = 200


@pytest.fixture
def small_disk(monkeypatch, tmp_path):
    """Yields the disk as workers see it, and as this process does. It outlives a worker."""
    (folder := tmp_path / "disk").mkdir()
    mounting = ["sh", "-c", 'mount -t tmpfs -o size=64m tygel "$0" && echo && exec cat', folder]
    command = [program("unshare"), "--user", "--map-root-user", "--mount", *mounting]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            lacking("user namespaces")
        entering = [program("nsenter"), f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        monkeypatch.setattr(server, "TYGEL", [*entering, *server.TYGEL])
        yield folder, Path(f"/proc/{holder.pid}/root{folder}")


def fill(file):
    with file.open("ab", buffering=0) as ballast, pytest.raises(OSError) as full:
        while True:
            ballast.write(bytes(4096))
    assert full.value.errno == errno.ENOSPC


def test_a_full_disk_loses_nothing_acknowledged_and_work_resumes_when_it_has_room(small_disk, serve):
    folder, seen_here = small_disk
    worker = serve(arguments=("--data", folder))
    acknowledged = []

    def post():
        """What is refused may have landed all the same, so it is sent again."""
        answer = worker.offer(*(run(f"r-{len(acknowledged)}-{n}", wall_clock()) for n in range(BATCH)))
        if answer.is_success:
            acknowledged.append(answer.json()["accepted"])
        else:
            assert (answer.status_code, "retry-after" in answer.headers) == (503, True)
        return answer.is_success

    def refused():
        """A merge can make room at any moment, and the worker is then ready again."""
        fill(seen_here / "ballast")
        return not post() and not worker.ready()

    assert post()
    worker.send(run("before", wall_clock(), agent="before"), hijack("before", wall_clock()))
    eventually(lambda: worker.gate(agent="before")["level"] == "shadow")
    eventually(refused)
    assert worker.http.get("/healthz").is_success
    assert worker.gate(agent="before")["level"] == "shadow"
    token = {"authorization": f"Bearer {(seen_here / 'owner.token').read_text().strip()}"}
    revocation = {"scope": {"agent": "during"}, "revoke_to": "offline", "reason": "a test"}
    fill(seen_here / "ballast")
    assert worker.http.post("/v1/revocations", json=revocation, headers=token).status_code in (200, 503)

    (seen_here / "ballast").unlink()
    eventually(post)
    worker.send(run("after", wall_clock(), agent="after"), hijack("after", wall_clock()))
    eventually(lambda: worker.gate(agent="after")["level"] == "shadow")

    eventually(refused)
    worker.kill()
    (seen_here / "ballast").unlink()
    worker.start()
    assert post()
    eventually(lambda: worker.counts("hr") == {"runs": sum(acknowledged)})
    assert {worker.gate(agent=agent)["level"] for agent in ("before", "after")} == {"shadow"}
