"""Assembles OpenTelemetry spans into runs."""

from tygel.judge.watch import Watch

URGENT: list[type[Watch]] = []
THOROUGH: list[type[Watch]] = []
