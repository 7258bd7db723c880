"""What a worker does while it is the judge: look, and deliver."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

from tygel import telemetry
from tygel.deliver.alertmanager import keep_paging
from tygel.deliver.outbox import Receiver, deliver
from tygel.judge.docket import Deposed
from tygel.judge.judge import Judge
from tygel.judge.watch import Moment
from tygel.ledger.ledger import Ledger
from tygel.serve.tasks import unfinished
from tygel.store.database import StoreError

log = logging.getLogger(__name__)

URGENT, THOROUGH = "urgent", "thorough"
IDLE_SECONDS = 1.0
# After a look, the judge rests at least this long, and this many times as long as the look took.
RESTS = {URGENT: (0.02, 1), THOROUGH: (0.25, 4)}
# A blocker waits out the urgent rest, so that stays short however slow the looks become.
LONGEST_REST = {URGENT: 0.05, THOROUGH: 10.0}
# A hook that hangs is not waited for. Its message is sent again, under the same id.
DELIVERY_PATIENCE = 2.0


class Term:
    """One policy's time in force under one judge. It ends when asked to, or when any of its threads fails."""

    def __init__(
        self,
        judge: Judge,
        ledger: Ledger,
        receivers: Sequence[Receiver],
        moment: Callable[[], Moment],
        on_look: Callable[[str], None],
        rightful: Callable[[], bool],
    ) -> None:
        self.judge = judge
        self.over = threading.Event()
        self._moment, self._on_look = moment, on_look
        self._news = {name: threading.Event() for name in RESTS}
        self._done = {URGENT: self.over, THOROUGH: threading.Event()}
        judge.take_office(moment().now, [receiver.name for receiver in receivers])
        looks = {URGENT: judge.look_urgently, THOROUGH: judge.look_thoroughly}
        self._looks = {name: self._start(name, partial(self._keep_looking, name, look)) for name, look in looks.items()}
        self._deliveries = [
            self._start("alertmanager", partial(keep_paging, judge.policy, ledger, self.over, rightful)),
            *(self._start(receiver.name, partial(deliver, receiver, ledger, self.over)) for receiver in receivers),
        ]

    def hear_news(self) -> None:
        for news in self._news.values():
            news.set()

    def end(self) -> None:
        """Blockers are still judged and delivered while a long thorough look comes to its end."""
        for name in (THOROUGH, URGENT):
            self._done[name].set()
            self.hear_news()
            self._looks[name].join()
        unfinished(self._deliveries, DELIVERY_PATIENCE)

    def _keep_looking(self, name: str, look: Callable[[Moment], None]) -> None:
        (least_rest, rest_factor), news, done = RESTS[name], self._news[name], self._done[name]
        while not done.is_set():
            news.clear()
            began = time.monotonic()
            look(self._moment())
            took = time.monotonic() - began
            self._on_look(name)
            telemetry.LOOK_SECONDS.labels(name).observe(took)
            telemetry.LAST_LOOK.labels(name).set_to_current_time()
            if not done.wait(min(LONGEST_REST[name], max(least_rest, rest_factor * took))):
                news.wait(IDLE_SECONDS)

    def _start(self, name: str, work: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                work()
                return
            except (StoreError, Deposed) as error:
                log.warning("the judge stopped: %s", error)
            except Exception:
                log.exception("the judge's thread %s failed", name)
            self.over.set()

        thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        return thread
