"""Rules on evaluations and capped canaries."""

from tygel.judge.ladder.canary import CanaryStopWatch
from tygel.judge.ladder.evaluation import EvaluationWatch
from tygel.judge.watch import Watch

URGENT: list[type[Watch]] = []
THOROUGH: list[type[Watch]] = [CanaryStopWatch, EvaluationWatch]
