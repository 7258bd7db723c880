"""What the control chain's checks cost: CPU time for the same simulated events, with the checks on and off.

The live engine runs in this process on a clock of its own, taking in and judging one second's events at a time.
"""

import argparse
import json
import time
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.fleet import fleet_lines
from benchmarks.measure import print_table
from tygel.clock import EPOCH, rfc3339, wall_clock
from tygel.events.validate import validate
from tygel.judge.judge import Judge
from tygel.judge.watch import Moment
from tygel.ledger.ledger import Ledger
from tygel.policy.control import ControlRule
from tygel.policy.load import parse_policy
from tygel.policy.model import Policy
from tygel.store.database import Database
from tygel.store.migrate import migrate
from tygel.store.writer import Writer

POLICY = "tools: [{name: records.read, effect: read}, {name: records.update, effect: write}]"


def control_events(run: dict[str, str]) -> list[dict[str, object]]:
    """A clean chain: a mandate, a read, an approval and a high-risk write."""
    common = {"time": run["time"], "run_id": run["run_id"]}
    until = {"expires_at": rfc3339(datetime.fromisoformat(run["time"]) + timedelta(minutes=10))}
    intent = {"intent_hash": f"sha256:{run['trace_id']}"}
    tools = ["records.read", "records.update"]
    roles = {"executor": "service:gateway", "verifier": "service:read-back", "risk": "high"}
    return [
        {"type": "mandate", **common, "term": "task", "tools": tools, "tenants": [run["tenant"]], **until},
        {"type": "action", **common, "tool": tools[0], "effect": "read"},
        {"type": "approval", **common, **intent, **until, "approver": f"human:{run['task']}", "decision_ms": 30_000},
        {"type": "action", **common, **intent, **roles, "tool": tools[1], "effect": "write"},
    ]


def lines(count: int, rate: int, share: float) -> list[bytes]:
    made: list[bytes] = []
    control = 0
    for line in fleet_lines(round(count * (1 - share)), rate * (1 - share)):
        made.append(line)
        if control < share * len(made) and (run := json.loads(line))["type"] == "agent_run":
            chain = control_events(run)
            made += [json.dumps(event).encode() for event in chain]
            control += len(chain)
    return made


class Monitor:
    def __init__(self, database: Database, policy: Policy, now: datetime) -> None:
        migrate(database)
        self.now, self.cpu = now, 0.0
        self.ledger = Ledger(database, clock=lambda: self.now)
        self._writer = Writer(database, lambda: self.now)
        self._judge = Judge(database, self.ledger, policy, "benchmark")
        self._judge.take_office(now)

    def second(self, events: list[bytes]) -> None:
        began = time.process_time()
        self.now += timedelta(seconds=1)
        self._writer.write(validate(events).events)
        moment = Moment(self.now, self.now, EPOCH, live=True)
        self._judge.look_urgently(moment)
        self._judge.look_thoroughly(moment)
        self.cpu += time.process_time() - began


def compare(folder: Path, seconds: int, rate: int, share: float) -> list[object]:
    """The two take turns, so that a noisy machine slows both alike."""
    on = parse_policy(POLICY)
    off = on.model_copy(update={"rules": tuple(rule for rule in on.rules if not isinstance(rule, ControlRule))})
    events, start = lines(seconds * rate, rate, share), wall_clock() - timedelta(seconds=seconds)
    databases = [Database.embedded(folder, name) for name in ("off", "on")]
    without, with_checks = monitors = [Monitor(d, p, start) for d, p in zip(databases, (off, on), strict=True)]
    for first in range(0, len(events), rate):
        for monitor in monitors:
            monitor.second(events[first : first + rate])
    # What is still in its grace has to be judged too.
    for monitor in monitors:
        monitor.now += on.control.grace * 2
        monitor.second([])
    judged = databases[1].value("SELECT count() FROM control_events FINAL")
    assert not any(trigger.kind in ("control", "health") for trigger in with_checks.ledger.book.triggers.values())
    for database in databases:
        database.run(f"DROP DATABASE {database.name} SYNC")
        database.close()
    speeds = (f"{len(events) / monitor.cpu:,.0f}" for monitor in monitors)
    return [f"{share:.0%}", f"{judged:,}", *speeds, f"{1 - without.cpu / with_checks.cpu:.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=24)
    parser.add_argument("--rate", type=int, default=20_000, help="events a second")
    parser.add_argument(
        "--shares", type=float, nargs="+", default=[0, 0.1, 0.25], help="of events that are control events"
    )
    options = parser.parse_args()
    with TemporaryDirectory() as folder, closing(Database.embedded(Path(folder))) as keeper:
        # The embedded engine stops with its last connection.
        keeper.create_if_missing()
        print_table(
            ["Control events", "Judged", "Events per CPU-second, checks off", "Checks on", "Throughput lost"],
            (compare(Path(folder), options.seconds, options.rate, share) for share in options.shares),
        )


if __name__ == "__main__":
    main()
