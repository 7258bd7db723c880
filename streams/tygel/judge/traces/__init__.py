"""Assembles OpenTelemetry spans into runs."""

from tygel.judge.traces.watch import AllTraces, UrgentTraces
from tygel.judge.watch import Watch

URGENT: list[type[Watch]] = [UrgentTraces]
THOROUGH: list[type[Watch]] = [AllTraces]
