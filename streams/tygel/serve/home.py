"""Where a worker keeps its data: in a folder of its own, or on a ClickHouse server that it shares with others."""

import fcntl
import logging
import os
import secrets
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from tygel.settings import BadSetting, Settings
from tygel.store.database import Database

log = logging.getLogger(__name__)

# A server gets this long for an insert or a read of the ledger.
PATIENCE_SECONDS = 15
_DEMO_MARK = "simulated"


@dataclass(frozen=True)
class Home:
    database: Database
    # The same data, for statements that should fail rather than hang.
    impatient: Database
    ledger_key: bytes
    owner_token: str | None
    shared: bool
    _held: ExitStack = field(default_factory=ExitStack)

    def close(self) -> None:
        self.database.close()
        self.impatient.close()
        self._held.close()


def on_server(settings: Settings) -> Home:
    if not settings.ledger_key:
        raise BadSetting(
            "TYGEL_CLICKHOUSE needs TYGEL_LEDGER_KEY, the same on every worker; make one with: openssl rand -base64 32"
        )
    database, impatient = Database.configured(settings), Database.configured(settings, PATIENCE_SECONDS)
    return Home(database, impatient, settings.ledger_key.get_secret_value().encode(), None, shared=True)


def in_folder(settings: Settings, folder: Path, demo: bool, temporary: bool) -> Home:
    """A `temporary` store is thrown away at the end. The owner's token is in `folder` even so, for commands to find."""
    held = ExitStack()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        store = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="tygel-demo-"))) if temporary else folder
        _lock(store, held)
        _keep_apart(store, demo)
        key = settings.ledger_key.get_secret_value() if settings.ledger_key else _own_secret(store / "ledger.key")
        token = _own_secret(folder / "owner.token")
    except OSError as error:
        raise BadSetting(f"cannot use {folder} as the data folder: {error.strerror}") from None
    database = Database.embedded(store / "clickhouse")
    return Home(database, database, key.encode(), token, False, held)


def _lock(folder: Path, held: ExitStack) -> None:
    try:
        fcntl.flock(held.enter_context((folder / "lock").open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise BadSetting(
            f"another process is using the data folder {folder}; stop it, or choose another --data"
        ) from None


def _keep_apart(folder: Path, demo: bool) -> None:
    simulated = (folder / _DEMO_MARK).exists()
    if demo and not simulated and (folder / "clickhouse").exists():
        raise BadSetting(f"{folder} holds real data, and --demo would add simulated runs to it; leave --data out")
    if demo:
        (folder / _DEMO_MARK).touch()
    elif simulated:
        log.warning("%s holds simulated runs from --demo; use a new folder for real agents", folder)


def _own_secret(file: Path) -> str:
    """Made on first use, readable by its owner alone."""
    if not file.exists():
        with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as draft:
            draft.write(secrets.token_urlsafe(32) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(file)
    return file.read_text().strip()
