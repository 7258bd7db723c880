"""What a worker does while it is the judge: look, and deliver."""

import logging
import threading
import time
from collections.abc import Callable, Sequence

from tygel import telemetry
from tygel.deliver.alertmanager import keep_paging
from tygel.deliver.outbox import Receiver, deliver
from tygel.judge.docket import Deposed
from tygel.judge.judge import Judge
from tygel.judge.watch import Moment
from tygel.ledger.ledger import Ledger
from tygel.store.database import StoreError

log = logging.getLogger(__name__)

IDLE_SECONDS = 1.0
# After a look, the judge rests at least this long, and this many times as long as the look took.
URGENT_REST = (0.03, 2)
THOROUGH_REST = (0.25, 4)
LONGEST_REST = 10.0


class Term:
    """One policy's time in force under one judge. It ends when asked to, or when any of its threads fails."""

    def __init__(
        self, judge: Judge, ledger: Ledger, receivers: Sequence[Receiver], moment: Callable[[], Moment]
    ) -> None:
        self.judge = judge
        self.over = threading.Event()
        self.looked_at = {"urgent": time.monotonic(), "thorough": time.monotonic()}
        self._moment = moment
        self._news = {name: threading.Event() for name in self.looked_at}
        judge.take_office(moment().now, [receiver.name for receiver in receivers])
        self._threads = [
            self._start("urgent", lambda: self._keep_looking("urgent", judge.look_urgently, *URGENT_REST)),
            self._start("thorough", lambda: self._keep_looking("thorough", judge.look_thoroughly, *THOROUGH_REST)),
        ]
        self._start("alertmanager", lambda: keep_paging(judge.policy, ledger, self.over))
        for receiver in receivers:
            self._start(receiver.name, lambda receiver=receiver: deliver(receiver, ledger, self.over))  # type: ignore[misc]

    def hear_news(self) -> None:
        for news in self._news.values():
            news.set()

    def end(self) -> None:
        """Waits for the looks under way, but not for a hook that hangs."""
        self.over.set()
        self.hear_news()
        for thread in self._threads:
            thread.join()

    def _keep_looking(self, name: str, look: Callable[[Moment], None], least_rest: float, rest_factor: float) -> None:
        while not self.over.is_set():
            self._news[name].clear()
            began = time.monotonic()
            look(self._moment())
            self.looked_at[name] = time.monotonic()
            took = self.looked_at[name] - began
            telemetry.LOOK_SECONDS.labels(name).observe(took)
            self.over.wait(min(LONGEST_REST, max(least_rest, rest_factor * took)))
            self._news[name].wait(IDLE_SECONDS)

    def _start(self, name: str, work: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                work()
            except (StoreError, Deposed) as error:
                log.warning("the judge stopped: %s", error)
            except Exception:
                log.exception("the judge's thread %s failed", name)
            finally:
                self.over.set()

        thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        return thread
