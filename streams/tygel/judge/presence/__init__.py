"""Rules on what is running, and whether it can be heard."""

from tygel.judge.watch import Watch

URGENT: list[type[Watch]] = []
THOROUGH: list[type[Watch]] = []
