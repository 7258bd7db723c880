"""The rules that judge a rate."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from tygel.policy.rule import Rule
from tygel.policy.values import Rate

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


class RateRule(Rule, frozen=True):
    metric: MetricName
    # For latency, cost, tokens and decision time: what counts as too much, in the event's own unit.
    threshold: Annotated[float, Field(ge=0)] | None = None
    percentile: Percentile = "p90"

    @property
    def metric_name(self) -> str:
        return self.metric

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
    factor: Annotated[float, Field(ge=1, le=1000)] = 1.25


AnyRateRule = LimitRule | DriftRule
