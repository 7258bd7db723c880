"""The rules that judge a rate."""

from datetime import timedelta
from typing import Annotated, ClassVar, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from tygel.events.types import VERSION_KEYS
from tygel.policy.rule import BY_AGENT, Rule
from tygel.policy.values import Duration, Names, Rate

MeasureName = Literal["latency", "cost", "tokens", "decision_time"]
MetricName = Literal[
    "failure",
    "abstention",
    "escalation",
    "unknown_outcome",
    "override",
    "refusal",
    "injection",
    "attack_success",
    "unverified",
    "unscanned",
    MeasureName,
]
Percentile = Literal["p90", "p99"]
Factor = Annotated[float, Field(ge=1, le=1000)]
BUCKETS = (5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)


class RateRule(Rule, frozen=True):
    metric: MetricName
    # For latency, cost, tokens and decision time: what counts as too much, in the event's own unit.
    threshold: Annotated[float, Field(ge=0)] | None = None
    percentile: Percentile = "p90"
    # Only bad runs of these error classes count in k. `match` would narrow n as well.
    error_class: Names | None = None
    # Runs are counted in buckets this long. A burst that is over within three of them cannot fire by itself.
    bucket: Duration | None = None
    # An alert says nothing where a revocation, or another series on this metric, tells the story better.
    quiet_if_explained: bool = False
    # It fires only on evidence that is spread over several releases, none of which has been capped for this metric.
    spans_redeploys: bool = False

    @property
    def metric_name(self) -> str:
        return self.metric

    @field_validator("bucket")
    @classmethod
    def _bucket_fits_the_clock(cls, bucket: timedelta | None) -> timedelta | None:
        if bucket is not None and bucket.total_seconds() not in BUCKETS:
            raise ValueError("should be one of 5s, 10s, 15s, 30s, 1m, 2m, 5m, 10m, 15m, 30m or 1h")
        return bucket

    @model_validator(mode="after")
    def _threshold_fits_metric(self) -> Self:
        if {"threshold", "percentile"} & self.model_fields_set and self.metric not in get_args(MeasureName):
            raise ValueError(f"`threshold` and `percentile` are for {', '.join(get_args(MeasureName))}")
        return self


class LimitRule(RateRule, frozen=True):
    kind: Literal["limit"]
    max_rate: Rate


class DriftRule(RateRule, frozen=True):
    kind: Literal["drift"]
    factor: Factor = 1.25
    # `large` looks only for a rate of about twice the healthy one or more, and so finds that sooner than a factor can.
    size: Literal["any", "large"] = "any"
    # Leaves out the times when most agents went bad at once, though they had changed nothing.
    ignore_outages: bool = False


class OutageRule(RateRule, frozen=True):
    """Fires on the times that `ignore_outages` leaves out."""

    default_by: ClassVar[tuple[str, ...]] = ("environment",)

    kind: Literal["outage"]
    metric: MetricName = "failure"


class CanaryRule(RateRule, frozen=True):
    kind: Literal["canary"]
    metric: MetricName = "failure"
    factor: Factor = 1

    @model_validator(mode="after")
    def _tells_versions_apart(self) -> Self:
        if not set(self.keys) & set(VERSION_KEYS):
            raise ValueError("a canary rule compares versions, so its `by` needs at least one of them")
        return self


class MixRule(Rule, frozen=True):
    default_by: ClassVar[tuple[str, ...]] = BY_AGENT

    kind: Literal["mix"]
    # How far a task's or tenant's share of the runs must be shown to have moved.
    min_shift: Rate = 0.1

    @model_validator(mode="after")
    def _only_alerts(self) -> Self:
        if self.revoke_to:
            raise ValueError("a change of mix is no fault of the agent's, so a mix rule cannot have `revoke_to`")
        return self


AnyRateRule = LimitRule | DriftRule | OutageRule | CanaryRule | MixRule
