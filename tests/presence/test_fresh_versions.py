"""A sender that puts a fresh UUID in `prompt_version` on every run, under the default rules and bounds."""

from uuid import UUID

from tests.support.engine import Engine
from tests.support.events import hijack, run, traffic
from tygel.cli.show import out, show_configurations
from tygel.reports.overview import overview_of
from tygel.web import gauges


def test_labels_and_tables_stay_bounded_an_alert_says_so_and_others_are_judged_as_usual(database):
    engine = Engine(database)
    noisy = [run(f"n-{n}", n / 2, agent="noisy", prompt_version=str(UUID(int=n))) for n in range(3000)]
    others = [*traffic(0, 1500, 2, 0.02, agent="steady"), run("h", 900), hijack("h", 900)]
    engine.play([*noisy, *others], step=500)

    assert {(t.rule, t.scope["agent"]) for t in engine.triggers} == {("too-many-series", "noisy"), ("hijacked", "hr")}
    rows = engine.configurations
    assert sum(row.runs for row in rows if row.agent == "noisy") == 3000
    assert len(rows) == engine.policy.bounds.configurations_per_agent + 3
    assert {row.state for row in rows if row.agent == "noisy"} == {"insufficient_evidence"}

    metrics = gauges.of_store(database, engine.ledger.book, engine.policy, engine.now)
    assert sum(len(metric.samples) for metric in metrics) < 100
    with out.capture() as table:
        show_configurations(overview_of(rows).model_dump(mode="json"))
    assert "healthy" in next(line for line in table.get().splitlines() if line.startswith("steady"))
