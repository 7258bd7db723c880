from tests.support.events import hijack, run
from tests.support.receiver import HOOK_ENV
from tests.support.server import eventually
from tygel.clock import wall_clock


def hijacked(agent):
    return [run(f"{agent}-1", wall_clock(), agent=agent), hijack(f"{agent}-1", wall_clock())]


def test_a_hijack_reaches_the_gate_and_a_hook_before_or_after_its_run(serve, new_receiver):
    gateway = new_receiver()
    server = serve(f"hooks: [{gateway.hook()}]", HOOK_ENV)
    for agent, order in (("after", 1), ("before", -1)):
        for event in hijacked(agent)[::order]:
            server.send(event)
        eventually(lambda agent=agent: server.gate(agent=agent)["writes"] == "deny")

    def revocations():
        return [message for message in gateway.messages if message["type"] == "autonomy.revoked"]

    eventually(lambda: len(revocations()) == 2)
    assert [m["data"]["scope"]["agent"] for m in revocations()] == ["after", "before"]
    assert [m["data"] for m in revocations()] == [t for t in server.listed("triggers") if t["response"] == "revoke"]
    assert server.gate(agent="bystander")["level"] == "approval_every_action"


def test_a_failing_hook_is_retried_under_one_id_and_holds_up_no_other(serve, new_receiver):
    flaky, down, working = new_receiver(statuses=[429, 503, 503]), new_receiver(status=500), new_receiver()
    down.url += "?key=hunter2"
    server = serve(f"hooks: [{down.hook('down')}, {flaky.hook('flaky')}, {working.hook('working')}]", HOOK_ENV)
    server.send(*hijacked("first"))
    eventually(lambda: working.messages)
    server.send(*hijacked("second"))
    eventually(lambda: len(flaky.messages) == len(working.messages) == 2)

    assert len({attempt.headers["webhook-id"] for attempt in flaky.attempts[:4]}) == 1
    assert flaky.messages == working.messages
    eventually(lambda: down.attempts)
    answered_late = server.metric("tygel_deliveries_total", receiver="hook:working", result="failed")
    assert len(working.attempts) <= 2 + answered_late
    shown = server.http.get("/metrics").text
    # While it runs, merges remove files.
    server.kill()
    stored = b"".join(file.read_bytes() for file in server.data.rglob("*") if file.is_file()).decode("latin-1")
    assert "hunter2" not in server.log + shown + stored


def test_kill_9_loses_no_event_no_cap_and_no_pending_hook(serve, new_receiver):
    gateway = new_receiver(status=503)
    server = serve(f"hooks: [{gateway.hook()}]", HOOK_ENV)
    server.send(*hijacked("hr"))
    eventually(lambda: gateway.attempts)
    server.send(*(run(f"r{i}", wall_clock()) for i in range(500)))
    server.kill()

    gateway.status = 200
    server.start()
    assert server.gate(agent="hr")["level"] == "shadow"
    [message] = eventually(lambda: gateway.messages)
    assert message["type"] == "autonomy.revoked"
    assert len({attempt.headers["webhook-id"] for attempt in gateway.attempts}) == 1
    eventually(lambda: [c["runs"] for c in server.listed("configurations")] == [501])
