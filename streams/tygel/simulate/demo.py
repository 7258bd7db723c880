"""What `tygel serve --demo` feeds itself."""

import threading

from tygel.store.writer import SharedWriter

POLICY = ""


def feed(writer: SharedWriter, stop: threading.Event) -> None:
    """Writes some history, then goes on in real time until `stop`."""
