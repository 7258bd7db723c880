"""ClickHouse over HTTP, for tests only: a small front that hands each request to chDB, as the user who sent it.

Several workers can then share one store through the real HTTP client, and the real engine checks their grants.
"""

import argparse
import base64
import os
import re
import secrets
import ssl
import sys
import tempfile
from collections import defaultdict
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx

from tests.support.daemon import Daemon
from tests.support.ports import free_port
from tests.support.server import ROOT
from tygel.settings import Settings
from tygel.store.database import Database
from tygel.store.migrate import statements

PASSWORD = "only@tests:use/this"
QUOTED_PASSWORD = "only%40tests%3Ause%2Fthis"

_CONFIG = """<clickhouse>
  <users_config>{folder}/config.xml</users_config>
  <user_directories><users_xml><path>{folder}/config.xml</path></users_xml><memory/></user_directories>
  <access_control_improvements><allow_impersonate_user>1</allow_impersonate_user></access_control_improvements>
  <profiles><default/></profiles>
  <users><default><password/><profile>default</profile><access_management>1</access_management></default></users>
</clickhouse>"""
_INSERT_WITH_DATA = re.compile(rb"(INSERT INTO [^\n]*?) FORMAT (Arrow\w*)\n")


class ClickHouse(Daemon):
    """The front, in a process of its own. The user `default` may do anything."""

    def __init__(self, folder, certificate=None):
        self.port = free_port()
        self.scheme = "https" if certificate else "http"
        self._certificate = certificate
        tls = [f"--certificate={certificate}"] if certificate else []
        super().__init__(
            [sys.executable, "-m", __name__, str(folder.resolve()), str(self.port), *tls], folder / "clickhouse.log"
        )

    def address(self, database, user="default"):
        return f"{self.scheme}://{user}:{QUOTED_PASSWORD}@127.0.0.1:{self.port}/{database}"

    def answers(self):
        trust = ssl.create_default_context(cafile=self._certificate)
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.scheme}://127.0.0.1:{self.port}/ping", verify=trust).is_success


class RealClickHouse:
    """The server that TYGEL_TEST_CLICKHOUSE names, as a user who may create and drop databases."""

    def address(self, database):
        return urlsplit(os.environ["TYGEL_TEST_CLICKHOUSE"])._replace(path=f"/{database}").geturl()


def emptied(database):
    filled = "database = currentDatabase() AND total_rows > 0 AND name != 'migrations'"
    for table in database.rows(f"SELECT name FROM system.tables WHERE {filled}"):
        database.run(f"TRUNCATE TABLE {table['name']}")
    return database


def on_server(server, name=None, **settings):
    """A database on either kind of server. Without a name, a new one."""
    return Database.configured(Settings(clickhouse=server.address(name or f"test_{secrets.token_hex(6)}"), **settings))


def cluster_env(server, name, **user):
    return {"TYGEL_CLICKHOUSE": server.address(name, **user), "TYGEL_LEDGER_KEY": "a key that only tests use"}


class Engine:
    """Keeps connections apart by user and database, since chDB holds both in the connection."""

    def __init__(self, folder):
        import chdb

        (folder / "config.xml").write_text(_CONFIG.format(folder=folder))
        self._connect = lambda: chdb.connect(f"{folder}/data?config-file={folder}/config.xml")
        self._idle = defaultdict(list)
        self._keeper = self._connect()
        for statement in statements((ROOT / "schemas" / "grants.sql").read_text()):
            # chDB lacks this one constraint.
            self._keeper.query(statement.replace("CHANGEABLE_IN_READONLY", ""))
        for user in ("worker", "reader"):
            self._keeper.query(f"CREATE USER {user} DEFAULT ROLE tygel_{user}")
            # Only so that the front can pass an insert's data in a file.
            self._keeper.query(f"GRANT READ ON FILE TO {user}")
        self.settings = set(str(self._keeper.query("SELECT name FROM system.settings", "TSV")).split())

    def execute(self, user, database, settings, body):
        try:
            connection, in_force = self._idle[user, database].pop()
        except IndexError:
            connection, in_force = self._connect(), {}
            for statement in (user != "default" and f"EXECUTE AS {user}", database and f"USE `{database}`"):
                if statement:
                    connection.query(statement)
        try:
            changes = [f"{name} = DEFAULT" for name in in_force.keys() - settings.keys()]
            changes += [f"{name} = '{value}'" for name, value in settings.items() - in_force.items()]
            if changes:
                connection.query(f"SET {', '.join(changes)}")
            in_force = settings
            if not (insert := _INSERT_WITH_DATA.match(body)):
                return connection.query(body.decode(), "TabSeparated").bytes()
            with tempfile.NamedTemporaryFile() as file:
                file.write(body[insert.end() :])
                file.flush()
                return connection.query(
                    f"{insert[1].decode()} FROM INFILE '{file.name}' FORMAT {insert[2].decode()}"
                ).bytes()
        finally:
            self._idle[user, database].append((connection, in_force))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._answer(200, b"Ok.\n")

    def do_POST(self):
        length = int(self.headers["content-length"])
        if len(body := self.rfile.read(length)) < length:
            return
        asked, engine = dict(parse_qsl(urlsplit(self.path).query)), self.server.engine
        if "query" in asked:
            body = asked["query"].encode() + b"\n" + body
        user, _, password = base64.b64decode(self.headers["authorization"].split()[1]).decode().partition(":")
        try:
            if password != PASSWORD:
                raise RuntimeError(f"Code: 516. DB::Exception: {user}: Authentication failed. (AUTHENTICATION_FAILED)")
            settings = {name: value for name, value in asked.items() if name in engine.settings - {"database"}}
            answer = engine.execute(user, asked.get("database"), settings, body)
        except Exception as error:
            code = re.search(r"Code: (\d+)", str(error))
            self._answer(500, str(error).encode(), code[1] if code else "1000")
        else:
            self._answer(200, answer)

    def _answer(self, status, body, error_code=None):
        self.send_response(status)
        if error_code:
            self.send_header("X-ClickHouse-Exception-Code", error_code)
        self.send_header("Content-Length", str(len(body)))
        with suppress(OSError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("port", type=int)
    parser.add_argument("--certificate", help="a PEM file that holds the key too")
    options = parser.parse_args()
    engine = Engine(options.folder.resolve())
    ThreadingHTTPServer.request_queue_size = 128
    with closing((front := ThreadingHTTPServer(("127.0.0.1", options.port), Handler)).socket):
        front.engine = engine
        if options.certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            context.load_cert_chain(options.certificate)
            front.socket = context.wrap_socket(front.socket, server_side=True, do_handshake_on_connect=False)
        front.serve_forever()
