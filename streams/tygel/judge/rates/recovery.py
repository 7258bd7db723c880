"""When an alert has passed."""

from dataclasses import dataclass, replace

import numpy as np

from tygel.detect.timeline import Floats, Ints

# An alert has passed when the runs since favour "healthy" over the change that raised it by this much.
EVIDENCE, CLIP = 6, 2
# People take their time, so a recent lack of these labels is no sign of recovery.
LABEL_WAIT = {"override": 3600, "decision_time": 3600}
RETIRED_AFTER = 3600


@dataclass(frozen=True)
class Raised:
    wait: float
    last_bucket: int
    # The series counts as retired after a silence this long, if its agent goes on without it.
    patience: float
    # The odds ratio that the runs must speak against.
    odds: float
    recovery: float = 0

    @property
    def retires_at(self) -> float:
        return self.last_bucket + self.patience

    def after(self, times: Ints, ratios: Floats) -> tuple["Raised", int | None]:
        """A CUSUM the other way. It stops before the first bucket that ends the alert, and gives that too."""
        total = self.recovery + np.cumsum(np.minimum(-ratios, CLIP))
        recovery = total - np.minimum(0, np.minimum.accumulate(total))
        gaps = np.diff(times, prepend=self.last_bucket)
        ends = np.flatnonzero((recovery >= EVIDENCE) | (gaps > self.patience))
        stop = int(ends[0]) if len(ends) else len(times)
        state = replace(self, last_bucket=int(times[stop - 1]), recovery=float(recovery[stop - 1])) if stop else self
        return state, int(times[stop]) if len(ends) else None
