"""One client API for embedded ClickHouse and for a server."""

import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from queue import Empty, LifoQueue
from typing import Any
from urllib.parse import unquote, urlsplit

import clickhouse_connect
import pyarrow as pa
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError, OperationalError
from urllib3.exceptions import HTTPError

from tygel import telemetry
from tygel.errors import TygelError
from tygel.settings import BadSetting, Settings

Row = dict[str, Any]

SETTINGS = {
    # An insert must be on disk when it returns, and whole or absent.
    "async_insert": 0,
    "max_query_size": 256 * 1024 * 1024,
    "max_ast_elements": 10_000_000,
    "max_expanded_ast_elements": 10_000_000,
    "max_bytes_before_external_group_by": 512 * 1024 * 1024,
    "max_bytes_before_external_sort": 512 * 1024 * 1024,
    # The queries here differ in their constants each time, so compiling or caching them is wasted work.
    "compile_expressions": 0,
    "compile_aggregate_expressions": 0,
    "compile_sort_description": 0,
    "use_query_condition_cache": 0,
}
# Together these take a tenth off a small query. Nothing crosses a network, so compressing results is wasted too.
_EMBEDDED_SETTINGS = SETTINGS | {
    "output_format_arrow_compression_method": "none",
    "output_format_parallel_formatting": 0,
    "query_plan_remove_unused_columns": 0,
    "use_skip_indexes_on_data_read": 0,
}
# For an insert with one row to a key, which ClickHouse would otherwise merge with itself.
ALREADY_GROUPED = {"optimize_on_insert": 0}
CONNECT_SECONDS = 3

_CREDENTIALS = re.compile(r"://[^/@\s]*@")
_PORTS = {"http": 8123, "https": 8443}
# ClickHouse's codes for an unknown user, a wrong or missing password, and a missing grant.
_REFUSALS = {192, 193, 194, 497, 516}


class StoreError(TygelError):
    """ClickHouse did not carry out a statement. An insert may have landed all the same."""

    # For callers, who must not see the statement.
    public = "ClickHouse could not carry this out, and Tygel's log says why"


class StoreUnreachable(StoreError):
    """ClickHouse did not answer."""

    public = "ClickHouse is not available"


class StoreRefused(StoreError):
    """ClickHouse does not accept this user, or does not let it do this."""


class Database:
    """Safe to share between threads. Every method blocks, and raises `StoreError` on failure."""

    def __init__(self, connect: Callable[[], Client], name: str = "tygel") -> None:
        self.name = name
        self._connect = connect
        self._idle: LifoQueue[Client] = LifoQueue()
        self._connecting = threading.Lock()

    @classmethod
    def embedded(cls, folder: Path, name: str = "tygel") -> "Database":
        """A process can host one folder, and a folder one process."""
        options = {"config-file": str(Path(__file__).with_name("embedded.xml"))}
        engine: dict[str, Any] = {"interface": "chdb", "path": str(folder), "chdb_options": options}
        return cls(partial(clickhouse_connect.get_client, **engine, settings=_EMBEDDED_SETTINGS), name)

    @classmethod
    def configured(cls, settings: Settings, timeout: int = 600) -> "Database":
        """The server that `TYGEL_CLICKHOUSE` names. A statement is given up after `timeout` seconds."""
        password, ca_file = settings.clickhouse_password, settings.clickhouse_ca_file
        try:
            url = urlsplit(settings.clickhouse.get_secret_value() if settings.clickhouse else "")
            port, name = url.port or _PORTS[url.scheme], url.path.strip("/") or "tygel"
            if url.scheme not in _PORTS or not url.hostname or url.query or not re.fullmatch(r"[\w-]+", name):
                raise ValueError
        except (KeyError, ValueError):
            raise BadSetting("TYGEL_CLICKHOUSE should be like https://USER:PASSWORD@HOST:8443/DATABASE") from None
        if ca_file and url.scheme != "https":
            raise BadSetting("TYGEL_CLICKHOUSE_CA_FILE needs an https address in TYGEL_CLICKHOUSE")
        connect = partial(
            clickhouse_connect.get_client,
            interface=url.scheme,
            host=url.hostname,
            port=port,
            username=unquote(url.username or "default"),
            password=password.get_secret_value() if password else unquote(url.password or ""),
            ca_cert=ca_file and str(ca_file),
            settings=SETTINGS,
            connect_timeout=CONNECT_SECONDS,
            send_receive_timeout=timeout,
            query_retries=0,
            autogenerate_session_id=False,
            client_name="tygel",
        )
        return cls(connect, name)

    def rows(self, sql: str) -> list[Row]:
        rows: list[Row] = self.table(sql).to_pylist()
        return rows

    def value(self, sql: str) -> Any:
        """The first column of the first row, or None when there is no row."""
        table = self.table(sql)
        return table.column(0)[0].as_py() if table.num_rows else None

    def table(self, sql: str) -> pa.Table:
        with self._client() as client:
            return client.query_arrow(sql)

    def run(self, sql: str, settings: Mapping[str, Any] | None = None) -> None:
        with self._client() as client:
            client.command(sql, settings=dict(settings or {}))

    def insert(self, table: str, rows: pa.Table, settings: Mapping[str, Any] | None = None) -> None:
        with self._client() as client:
            client.insert_arrow(table, rows, settings=dict(settings or {}))

    def now(self) -> datetime:
        """ClickHouse's own clock, which all workers share."""
        moment: datetime = self.value("SELECT now64(6, 'UTC')")
        return moment

    def identity(self) -> str:
        """The same for all who share this store, and for nobody else. It needs the tables to exist."""
        where = "database = currentDatabase() AND name = 'events'"
        return str(self.value(f"SELECT left(toString(uuid), 8) FROM system.tables WHERE {where}"))

    def create_if_missing(self) -> None:
        with self._client(self._connect) as client:
            if not client.command(f"EXISTS DATABASE `{self.name}`"):
                client.command(f"CREATE DATABASE IF NOT EXISTS `{self.name}`")
            client.database = self.name

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    @contextmanager
    def _client(self, get: Callable[[], Client] | None = None) -> Iterator[Client]:
        try:
            client = (get or self._idle_or_new)()
            try:
                yield client
            finally:
                if client.database == self.name:
                    self._idle.put(client)
        except (ClickHouseError, HTTPError, OSError) as error:
            telemetry.STORE_ERRORS.inc()
            kind = StoreUnreachable if isinstance(error, OperationalError | HTTPError) else StoreError
            if getattr(error, "code", None) in _REFUSALS:
                kind = StoreRefused
            raise kind(f"ClickHouse: {_CREDENTIALS.sub('://', str(error))[:600]}") from None

    def _idle_or_new(self) -> Client:
        try:
            return self._idle.get_nowait()
        except Empty:
            with self._connecting:
                client = self._connect()
            client.database = self.name
            return client
