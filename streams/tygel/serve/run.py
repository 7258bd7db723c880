"""Starts a worker, and serves HTTP until it is told to stop or one of its tasks dies."""

import gc
import logging
import os
import signal
import sys
from functools import partial
from pathlib import Path

from tygel.console.routes import router as console
from tygel.errors import TygelError
from tygel.policy.load import parse_policy
from tygel.serve.home import Home, in_folder, on_server
from tygel.serve.http import Listener, Server
from tygel.serve.monitor import Monitor
from tygel.serve.reload import PolicyFile
from tygel.settings import BadSetting, Settings
from tygel.simulate import demo as demo_fleet
from tygel.web.app import create_app

log = logging.getLogger(__name__)

# Callers wait in the socket's queue while the worker starts, but for no longer than this many tenths of a second.
STARTING_TENTHS = 100


class WorkerFailed(TygelError):
    """A task that must not end has ended."""


def run(policy_path: Path | None, data: Path, listen: str, demo: bool, temporary: bool) -> None:
    settings = Settings.load()
    file = PolicyFile(policy_path) if policy_path else None
    policy = file.policy if file else parse_policy(demo_fleet.POLICY if demo else "")
    listener = Listener(listen)
    home = _home(settings, data, demo, temporary)
    monitor = Monitor(home, settings, policy, (settings.public_url or listener.url).rstrip("/"), listener.on_loopback)
    signals = _catch_signals(file)

    def must_stop() -> bool:
        return bool(signals or monitor.broken())

    monitor.start()
    try:
        if file:
            monitor.tasks.start("policy", partial(file.watch, partial(setattr, monitor, "policy")))
        server = Server(create_app(monitor, [console]), monitor.opened.is_set, must_stop)
        any(must_stop() or monitor.settled.wait(0.1) for _ in range(STARTING_TENTHS))
        tune_interpreter()
        if not must_stop():
            if demo:
                monitor.tasks.start("demo", partial(demo_fleet.feed, monitor.writer))
            log.info("Tygel is at %s%s", listener.url, ", watching a simulated fleet" if demo else "")
            server.run([listener.socket])
    finally:
        late = monitor.stop()
    if late:
        # Whatever was acknowledged is on disk. Only a query or a broker that does not answer is cut short.
        log.warning("stopped without waiting any longer for: %s", ", ".join([*late, *monitor.broken()]))
        os._exit(bool(monitor.broken()))
    if monitor.broken():
        raise WorkerFailed("\n".join(monitor.broken()))
    log.info("stopped")


def _home(settings: Settings, data: Path, demo: bool, temporary: bool) -> Home:
    if demo and (settings.clickhouse or settings.kafka):
        raise BadSetting(
            "--demo would mix simulated runs with real ones; unset TYGEL_CLICKHOUSE and TYGEL_KAFKA for it"
        )
    return on_server(settings) if settings.clickhouse else in_folder(settings, data, demo, temporary)


def _catch_signals(file: PolicyFile | None) -> list[int]:
    """Returns a list that gains each request to stop. A handler takes no lock, since it may interrupt its holder."""
    caught: list[int] = []

    def stop(number: int, _: object) -> None:
        caught.append(number)
        # A second one does not wait.
        signal.signal(number, signal.SIG_DFL)

    def reload(*_: object) -> None:
        if file:
            file.asked = True

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGHUP, reload)
    return caught


def tune_interpreter() -> None:
    # A batch is tens of thousands of short-lived objects with no cycles, which need no collecting.
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)
    # The gate and the judge get their turn sooner while a batch is being validated.
    sys.setswitchinterval(0.001)
