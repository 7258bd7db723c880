"""Which watch judges each kind of rule, and on which of the judge's two looks."""

from tygel.judge import control, ladder, presence, traces
from tygel.judge.blocker import BlockerWatch
from tygel.judge.lag import LagWatch
from tygel.judge.rates.mix import MixWatch
from tygel.judge.rates.watch import RateWatch
from tygel.judge.watch import Watch

URGENT: list[type[Watch]] = [*traces.URGENT, BlockerWatch, LagWatch, *presence.URGENT, *ladder.URGENT, *control.URGENT]
THOROUGH: list[type[Watch]] = [
    *traces.THOROUGH,
    *presence.THOROUGH,
    RateWatch,
    MixWatch,
    *ladder.THOROUGH,
    *control.THOROUGH,
]
