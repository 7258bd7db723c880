"""Rules on evaluations and capped canaries."""

from tygel.judge.watch import Watch

URGENT: list[type[Watch]] = []
THOROUGH: list[type[Watch]] = []
