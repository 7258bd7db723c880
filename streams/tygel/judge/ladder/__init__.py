"""Rules on evaluations, capped canaries and the ledger itself."""

from tygel.judge.ladder.canary import CanaryStopWatch
from tygel.judge.ladder.damage import DamageWatch
from tygel.judge.ladder.evaluation import EvaluationWatch
from tygel.judge.watch import Watch

URGENT: list[type[Watch]] = [DamageWatch]
THOROUGH: list[type[Watch]] = [CanaryStopWatch, EvaluationWatch]
