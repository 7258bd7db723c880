"""Saves a data folder as this version writes it: `python -m tests.stored.write NAME`. Never rewrite a released one."""

import json
import signal
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.events import event, hijack, run, traffic
from tests.support.receiver import HOOK_ENV, Receiver
from tests.support.server import Server, eventually, tygel

FOLDER = Path(__file__).parent
ENV = {
    **HOOK_ENV,
    "TYGEL_LEDGER_KEY": "a key that only tests ever use",
    "TYGEL_RETENTION_DAYS": "10000",
    "TYGEL_COUNTS_RETENTION_DAYS": "10000",
}
AGENTS = ("hr", "mail", "billing", "nordic")


def policy(hook):
    grants = "[{agent: hr, level: bounded_autonomy}, {agent: mail, level: bounded_autonomy}]"
    return f"grants: {grants}\nhooks: [{hook.hook()}]"


def command(server, *arguments):
    done = tygel(*arguments, env={"TYGEL_URL": server.url, "TYGEL_DATA": str(server.data)})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def seen(server):
    """What a user can read back, and what no passing time changes."""
    return {
        "events": sorted(command(server, "export").splitlines()),
        "counts": [[c["agent"], c["prompt_version"], c["runs"], c["metrics"]] for c in server.listed("configurations")],
        "triggers": [t for t in server.listed("triggers") if t["response"] == "revoke"],
        "reviews": server.listed("reviews"),
        "levels": {agent: server.gate(agent=agent)["level"] for agent in AGENTS},
    }


def fill(server):
    of_run = {"run_id": "n-1", "expires_at": "2026-12-02T00:00:00Z"}
    server.send(
        *traffic(0, 120, 2, 0.1, prompt_version="p-7", tenant="nordic", task="leave", duration_ms=900, tokens=70),
        run("m-1", 8, agent="mail"),
        hijack("m-1", 3, pattern_id="ignore-previous"),
        run("b-1", 9, agent="billing"),
        event("override", 10, run_id="b-1", kind="reverted", reviewer="human:ada", decision_ms=4000),
        event("refusal", 10, run_id="b-1", kind="policy", missing_evidence=["approval"]),
        event("incident", 11, run_id="b-1", kind="security"),
        event("heartbeat", 12, agent="hr", stopping=True),
        event("evaluation", 13, agent="hr", suite="leave", suite_revision="1", case="c-1", result="pass"),
        run("n-1", 20, agent="nordic", tenant="nordic"),
        event("mandate", 14, **of_run, tools=["hr.update"], tenants=["nordic"]),
        event("approval", 15, **of_run, intent_hash="sha256:1", approver="human:ada"),
        event("action", 16, run_id="n-1", tool="hr.update", effect="write", intent_hash="sha256:1"),
    )
    eventually(lambda: len(server.listed("configurations")) == len(AGENTS))
    [incident] = eventually(lambda: server.gate(agent="billing")["trigger_ids"])
    command(server, "restore", incident, "--resolution", "false_alarm", "--reason", "a drill")
    command(server, "revoke", "hr", "tool=hr.delete", "--to", "offline", "--reason", "not yet reviewed")


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, closing(Receiver(status=503)) as hook:
        server = Server(Path(scratch), policy(hook), ENV)
        try:
            fill(server.start())
            expected = {**seen(server), "ledger": [entry["hash"] for entry in server.listed("ledger")]}
        finally:
            server.kill(signal.SIGTERM)
        with tarfile.open(FOLDER / f"{sys.argv[1]}.tar.xz", "w:xz") as archive:
            archive.add(server.data / "clickhouse", "data/clickhouse", filter=anonymous)
    (FOLDER / f"{sys.argv[1]}.json").write_text(json.dumps(expected, indent=1) + "\n")
