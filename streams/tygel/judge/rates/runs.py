"""The SQL that picks, weighs and buckets runs for a rate rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from tygel.autonomy.decisions import Restored
from tygel.autonomy.scope import versions_of
from tygel.judge.rates.turns import WEIGHT, join_turns
from tygel.judge.rates.unserved import Hosting, join_hosts
from tygel.policy.rates import DriftRule, OutageRule, RateRule
from tygel.store.metrics import METRICS, filters_of
from tygel.store.sql import all_of, literal, one_of, within
from tygel.store.tally import Tally
from tygel.store.thresholds import JOIN_THRESHOLDS

# People override and escalate what an outage breaks, so for the other metrics it is failures that show one.
SIGNS_OF_OUTAGE = ("failure", "latency")


@dataclass(frozen=True)
class Question:
    """Conditions on a run: whether it counts in n, and if so, whether in k."""

    metric: str
    counted: str
    bad: str
    # What shows an outage, where this question does not.
    outage: "Question | None" = field(default=None, compare=False)


@dataclass(frozen=True)
class Acceptance:
    """An accepted change is the new normal, so the baseline of the runs that meet `work` starts over."""

    metric: str
    work: str
    since: datetime


def acceptances_of(restorations: Sequence[Restored]) -> list[Acceptance]:
    found = []
    for trigger in (restored.trigger for restored in restorations if restored.resolution == "accepted"):
        if trigger.metric in METRICS:
            work = {key: value for key, value in trigger.scope.items() if key not in versions_of(trigger.scope)}
            found.append(Acceptance(trigger.metric, within(work if "agent" in work else trigger.scope), trigger.time))
    return found


def question_of(rule: RateRule, acceptances: Sequence[Acceptance]) -> Question:
    metric = METRICS[rule.metric]
    counted = [metric.counted(rule.threshold), *filters_of(rule)]
    if isinstance(rule, DriftRule | OutageRule):
        counted += [
            f"NOT ({accepted.work} AND started < {literal(accepted.since)})"
            for accepted in acceptances
            if accepted.metric == rule.metric
        ]
    outage = None
    if isinstance(rule, DriftRule) and rule.ignore_outages and rule.metric not in SIGNS_OF_OUTAGE:
        failures = rule.model_copy(update={"metric": "failure", "threshold": None, "error_class": ()})
        outage = question_of(failures, acceptances)
    bad = all_of([metric.bad(rule.threshold, rule.percentile), *_classes(rule)])
    return Question(rule.metric, all_of(counted), bad, outage)


def could_count_against(rule: RateRule) -> str:
    """A condition on a run that needs no threshold."""
    metric = METRICS[rule.metric]
    return all_of([metric.n if metric.measure else metric.k, *_classes(rule)])


def _classes(rule: RateRule) -> list[str]:
    return [one_of("error_class", rule.error_class)] if rule.error_class else []


@dataclass(frozen=True)
class Runs:
    """The runs that the judge remembers."""

    tally: Tally
    arrived_since: datetime
    hosting: Hosting
    # It takes a join, so it is left out until a run needs it.
    any_conversations: bool = False

    def select(self, columns: str, bucket_seconds: int, start: int, end: int, where: str = "true") -> str:
        """Gives `configuration`, `stratum`, `bucket` and `columns`, which may use `weight`. Add a GROUP BY."""
        in_range = f"minute >= {start - start % 60} AND minute < {end}"
        weight, turns = (WEIGHT, join_turns(start, end)) if self.any_conversations else ("1.", "")
        configuration, hosts = self.tally.configurations.bounded_id, ""
        if self.hosting.needed:
            configuration, hosts = f"ifNull({self.hosting.host}, {configuration})", join_hosts(start, end)
        return f"""
            WITH {weight} AS weight
            SELECT {configuration} AS configuration, {self.tally.strata.bounded_id} AS stratum,
                intDiv(toInt64(toUnixTimestamp(started)), {bucket_seconds}) * {bucket_seconds} AS bucket, {columns}
            FROM runs FINAL {JOIN_THRESHOLDS if "_p9" in columns + where else ""} {turns} {hosts}
            WHERE {in_range} AND bucket >= {start} AND arrived >= {literal(self.arrived_since)} AND {where}"""
