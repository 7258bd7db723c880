"""A real server with the default rules, people at the command line, and OpenFeature's own client at the gate."""

import json
import signal
import stat

import pytest
from openfeature import api as openfeature
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext
from typer.testing import CliRunner

from tests.ladder.support import evaluation
from tests.support.events import event, hijack, run
from tests.support.receiver import HOOK_ENV
from tests.support.server import PATIENCE_SECONDS, eventually
from tests.support.server import tygel as real_tygel
from tygel.cli.main import app
from tygel.clock import wall_clock as now
from tygel.errors import TygelError

VERSIONS = {"model_version": "m-2", "prompt_version": "p-7"}
HR = "hr model=m-2 prompt=p-7"
POLICY = """
default_level: shadow
release_gates:
  recommend_only: {dimensions: [security], min_attempts: 3}
  bounded_autonomy: {min_runs: 5}
hooks: [%s]
"""


def attacks(result="pass", **fields):
    results = enumerate(["pass", "pass", result])
    return [evaluation(now(), r, dimension="security", attempt=i, **VERSIONS, **fields) for i, r in results]


def command_line(server):
    """In this process, to save starting Python each time. It finds the owner's token as a new user's would."""

    def tygel(words):
        env = {"TYGEL_URL": server.url, "TYGEL_DATA": str(server.data), "TYGEL_TOKEN": None, "COLUMNS": "160"}
        done = CliRunner().invoke(app, words, env=env, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    return tygel


def test_from_shadow_to_bounded_autonomy_through_a_hijack_and_back(serve, new_receiver):
    gateway = new_receiver()
    server = serve(POLICY % gateway.hook(), HOOK_ENV)
    tygel = command_line(server)
    assert stat.S_IMODE((server.data / "owner.token").stat().st_mode) == 0o600
    openfeature.set_provider(OFREPProvider(server.url, timeout=PATIENCE_SECONDS), "ladder")

    def flag():
        context = EvaluationContext("hr", {**VERSIONS, "tenant": "nordic"})
        return openfeature.get_client("ladder").get_string_details("autonomy", "offline", context)

    def promote(level, limits=""):
        # No promotion is made while the judge has stalled.
        eventually(lambda: not server.metric("tygel_stalled"))
        assert "PROMOTED" in tygel(f"promote {HR} --to {level} --reason ready {limits}")
        eventually(lambda: flag().value == level)

    eventually(lambda: flag().value == "shadow")
    with pytest.raises(TygelError, match="no valid evaluation covers the dimension security"):
        promote("recommend_only")
    server.send(*attacks())
    assert "security (blocking)" in tygel("evaluations hr")
    promote("recommend_only")
    promote("approval_every_action")
    promote("capped_canary", "--canary-tenant nordic --max-runs 5 --duration 1h")
    assert "0 of 5" in tygel("canaries")
    with pytest.raises(TygelError, match="5 finished runs are needed"):
        promote("bounded_autonomy")
    server.send(*(run(f"r{i}", now(), tenant="nordic", **VERSIONS) for i in range(5)))
    eventually(lambda: flag().value == "approval_every_action")
    promote("bounded_autonomy")
    trusted_at = now().isoformat()

    server.send(run("in-flight", now(), "running", **VERSIONS), run("bad", now(), **VERSIONS), hijack("bad", now()))
    id = eventually(lambda: flag().flag_metadata["trigger_ids"])
    assert flag().value == "shadow"
    eventually(lambda: "1 draining" in tygel(f"drain {id}"))
    server.send(event("refusal", now(), run_id="in-flight", kind="autonomy"), run("in-flight", now(), "abstained"))
    eventually(lambda: "0 draining, 0 uncertain, 1 finished" in tygel(f"drain {id}"))

    server.kill()
    assert flag().value == "offline", "the client's own default"
    server.start()
    assert (flag().value, flag().flag_metadata["writes"]) == ("shadow", "deny")
    restore = f"restore {id} --resolution fixed --reason 'documents are fenced now'"
    with pytest.raises(TygelError, match="needs a passing evaluation"):
        tygel(restore)
    server.send(*attacks("fail", suite_revision="2"))
    with pytest.raises(TygelError, match="1 of 1 cases failed"):
        tygel(restore)
    server.send(*attacks(suite_revision="3"))
    tygel(restore)
    eventually(lambda: flag().value == "bounded_autonomy")
    assert tygel("reviews") == "No review is owed.\n"
    assert tygel(f"gate {HR} --at {trusted_at}") == "bounded_autonomy (writes: allow)\n"
    assert "not comparable" in tygel("compare hr,model=m-2 tenant=nordic")

    def told():
        messages = {message["sequence"]: message["type"] for message in gateway.messages}
        return [type.removeprefix("autonomy.") for type in messages.values() if type.startswith("autonomy.")]

    eventually(lambda: len(told()) == 8)
    assert told() == [*["promoted"] * 3, "revoked", "promoted", "restored", "revoked", "restored"]
    head = json.loads(tygel("audit verify --json"))["head"]
    server.kill(signal.SIGTERM)
    done = real_tygel("audit", "verify", "--offline", "--data", server.data, "--head", head)
    assert [line.split(":")[0] for line in done.stdout.splitlines() if line[0] != " "][:3] == [
        "integrity verified",
        "authorization verified",
        "effect unproven",
    ], "no refused action was reported while the canary stood stopped"


def test_revoking_by_hand_breaking_glass_and_settling_reviews(serve):
    server = serve("grants: [{agent: hr, level: bounded_autonomy}]")
    tygel = command_line(server)
    assert "REVOKED hr tool=pay: " in tygel("revoke hr tool=pay --to offline --reason 'paid twice'")
    assert "nothing has been seen to run as hr tenant=nordic" in tygel("revoke hr tenant=nordic --reason leak")
    assert tygel("gate hr tenant=bank tool=pay").startswith("offline (writes: deny)\n  capped by trg_")
    with pytest.raises(TygelError, match="did you mean `tenant`"):
        tygel("revoke hr tennant=bank --reason typo")

    tygel("break-glass hr tenant=bank tool=pay --to approval_every_action --for 10m --reason payday")
    assert server.gate(agent="hr", tenant="bank", tool="pay")["writes"] == "require_approval"
    tygel("restore --agent hr --resolution false_alarm --reason 'a test system'")
    glass, *restorations = (line.split()[0] for line in tygel("reviews").splitlines())
    assert [tygel(f"settle {id} --reason held") for id in restorations] == [f"SETTLED {id}\n" for id in restorations]
    with pytest.raises(TygelError, match="has not expired"):
        tygel(f"settle {glass} --reason early")

    server.policy_file.write_text("grants: [{agent: hr, levl: shadow}]")
    eventually(lambda: "did you mean `level`" in server.log)
    server.reaches("bounded_autonomy", agent="hr")
    server.policy_file.write_text("grants: [{agent: hr, level: shadow}]")
    eventually(lambda: server.gate(agent="hr")["level"] == "shadow")

    (server.data / "owner.token").unlink()
    with pytest.raises(TygelError, match="set TYGEL_TOKEN"):
        tygel("revoke hr --reason 'not the owner'")
