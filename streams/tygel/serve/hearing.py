"""Tells the judge how much of the world's silence is Tygel's own."""

from datetime import datetime, timedelta

from tygel.clock import EPOCH, Clock, wall_clock
from tygel.judge.watch import Moment

# Intake that has not moved for this long has had a break, in which senders may have given up.
BREAK = timedelta(seconds=10)
# Longer than this without a tick, and the process was paused.
PAUSE = timedelta(seconds=4)
# After a pause, Faust and the ledger get this long to bring the news.
WAKING = timedelta(seconds=4)


class Hearing:
    """One thread calls `tick` several times a second. Nothing here blocks."""

    def __init__(self, clock: Clock = wall_clock) -> None:
        self._clock = clock
        self._started = self._ticked_at = self._moved_at = clock()
        self._woke_at = EPOCH
        # One tuple, so that no reader sees the first move past a break without the second.
        self._heard = (EPOCH, self._started)

    def tick(self, stored_through: datetime) -> None:
        """All that was sent before `stored_through` is stored."""
        now = self._clock()
        if now - self._ticked_at > PAUSE:
            self._woke_at = now
        self._ticked_at = now
        through, since = self._heard
        # The wall clock can be set back, and what has been heard must follow it.
        if stored_through > through or now < through:
            self._heard = (min(now, stored_through), now if now - self._moved_at > BREAK else min(now, since))
            self._moved_at = now

    def moment(self) -> Moment:
        through, since = self._heard
        return Moment(self._clock(), through, since, live=True)

    def behind(self) -> float:
        """In seconds, counted from this worker's start at the earliest."""
        return max(0, (self._clock() - max(self._heard[0], self._started)).total_seconds())

    def awake(self) -> bool:
        """False for a while after a pause, when all that this worker believes may be out of date."""
        now = self._clock()
        return now - self._ticked_at <= PAUSE and abs(now - self._woke_at) >= WAKING
