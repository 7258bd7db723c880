"""One agent: its versions over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from fastapi import HTTPException, Request, Response

from tygel.clock import wall_clock
from tygel.console.charts import Mark, chart_over, line_of
from tygel.console.page import Reader, only, page_router, render
from tygel.console.paging import PageNumber, page_of
from tygel.console.standing import by_urgency, level_changes, seen_configurations
from tygel.console.steps import steps_for
from tygel.console.words import short
from tygel.events.types import UNREPORTED, VERSION_KEYS
from tygel.reports.agents import agents_of
from tygel.reports.configurations import Configuration
from tygel.reports.period import PeriodName, period_of, rates_over
from tygel.reports.reviews import reviews_owed
from tygel.store.metrics import METRICS
from tygel.store.sql import within
from tygel.web.services import Monitor

MOST_TRIGGERS, MOST_CHANGES = 5, 6
TONES = ("c0", "c1", "c2", "c3", "c4", "c5")
_ALWAYS_CHARTED = ("failure", "override", "refusal", "latency")

router = page_router()


@dataclass(frozen=True)
class Release:
    configuration: Configuration
    versions: dict[str, str]
    # The keys that differ from the release before it.
    changed: list[str]

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(self.versions.values())


@router.get("/agent")
def agent_page(
    request: Request,
    services: Monitor,
    caller: Reader,
    name: str,
    environment: str = "",
    period: PeriodName | None = None,
    page: PageNumber = 1,
) -> Response:
    database, book, viewer = services.database, services.ledger.book, only(caller, name)
    known = [c for c in seen_configurations(services, viewer, viewer.sql_on_counts()) if c.agent == name]
    triggers = by_urgency((t for t in list(book.triggers.values()) if t.scope.get("agent") == name), viewer)
    if not known and not triggers:
        raise HTTPException(404, "no agent that you may see has this name")
    environments = sorted({c.environment for c in known}, key=lambda e: (e != UNREPORTED["environment"], e))
    environment = environment or next(iter(environments), UNREPORTED["environment"])
    known = [c for c in known if c.environment == environment]
    # A cap on many agents holds this one too.
    wider = {id for c in known for id in c.trigger_ids} - {trigger.id for trigger in triggers}
    triggers = [t for t in triggers if t.scope.get("environment", environment) == environment]
    standing = by_urgency(
        [*(t for t in triggers if t.status == "firing"), *map(book.triggers.__getitem__, wider)], caller
    )

    place = within({"agent": name, "environment": environment})
    where = (
        f"{viewer.sql_on_counts()} AND configuration_id IN (SELECT configuration_id FROM configurations WHERE {place})"
    )
    shown = period_of(database, where, period, wall_clock())
    releases = _releases(known)
    steps = rates_over(database, shown, where, METRICS, by=VERSION_KEYS)
    drawn = [release for release in releases if steps[release.key]]
    # The newest get a colour each, and the rest share one.
    tones = dict(zip((release.key for release in drawn), TONES, strict=False))
    labels = _labels(drawn)
    marks = [Mark(t.time, "revoked" if t.caps else "alert", "bad" if t.caps else "warn") for t in triggers[:50]]
    charts = [
        chart_over(
            shown,
            f"Runs {'that ' * (name != 'attack_success')}{metric.phrase}",
            [
                line_of(labels[r.key] if r.key in tones else "earlier", steps[r.key], name, tones.get(r.key, "quiet"))
                for r in reversed(drawn)
            ],
            marks,
        )
        for name, metric in METRICS.items()
        if name in _ALWAYS_CHARTED or any(step[f"k_{name}"] for release in drawn for step in steps[release.key])
    ]
    return render(
        request,
        "agent.html",
        name=name,
        environment=environment,
        environments=environments,
        agent=next(iter(agents_of(known)), None),
        period=shown,
        standing=standing,
        urgent=[(trigger, steps_for(trigger, book)) for trigger in standing[:MOST_TRIGGERS]],
        changes=list(islice(level_changes(book, viewer), MOST_CHANGES)),
        reviews=[review for review in reviews_owed(book) if viewer.covers(review.scope)],
        releases=page_of(releases, page),
        tones=tones,
        charts=charts,
    )


def _releases(configurations: Sequence[Configuration]) -> list[Release]:
    """Newest first."""
    releases: list[Release] = []
    for configuration in sorted(configurations, key=lambda c: c.first_seen):
        versions = {key: getattr(configuration, key) for key in VERSION_KEYS}
        before = releases[-1].versions if releases else versions
        releases.append(Release(configuration, versions, [key for key in versions if versions[key] != before[key]]))
    return releases[::-1]


def _labels(releases: Sequence[Release]) -> dict[tuple[str, ...], str]:
    """Each by the versions that tell it from the others."""
    telling = [key for key in VERSION_KEYS if len({release.versions[key] for release in releases}) > 1]
    return {r.key: ", ".join(f"{short(key)} {r.versions[key]}" for key in telling) or "all runs" for r in releases}
