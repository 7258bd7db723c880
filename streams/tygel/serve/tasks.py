"""The threads that must run for as long as the process does."""

import logging
import threading
import time
from collections.abc import Callable

from tygel.errors import TygelError

log = logging.getLogger(__name__)


class Tasks:
    """Each is given `stop` and must not return before that is set. One that does is a reason to exit."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self.failures: list[str] = []
        self._threads: dict[str, threading.Thread] = {}

    def start(self, name: str, work: Callable[[threading.Event], None]) -> None:
        def run() -> None:
            cause = f"the task {name} has died"
            try:
                work(self.stop)
            except TygelError as error:
                cause = str(error)
            except BaseException:
                log.exception(cause)
            if not self.stop.is_set():
                self.failures.append(cause)

        self._threads[name] = threading.Thread(target=run, name=name, daemon=True)
        self._threads[name].start()

    def end(self, deadline: float) -> list[str]:
        """Returns the names of those that were still running at `deadline`, on the monotonic clock."""
        self.stop.set()
        return unfinished(list(self._threads.values()), deadline - time.monotonic())


def unfinished(threads: list[threading.Thread], seconds: float) -> list[str]:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return [thread.name for thread in threads if thread.is_alive()]
