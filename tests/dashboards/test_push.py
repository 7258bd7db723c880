"""`tygel grafana push`, against a stand-in for the four calls of Grafana's HTTP API that it makes."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.ports import free_port
from tests.support.server import tygel
from tygel.deliver.grafana import Grafana, NotPushed, dashboards

TOKEN = "glsa_a-token-of-these-tests"
LOGINS = (f"Bearer {TOKEN}", "Basic " + base64.b64encode(b"admin:p@ss").decode())
ANY = {"prometheus": None, "clickhouse": None}


class StandIn(ThreadingHTTPServer):
    """Served under /grafana, as behind a proxy. `answers` takes the place of a route's own."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/grafana/"
        self.folders, self.boards, self.answers = [{"id": 1, "uid": "f-1", "title": "Other"}], {}, {}
        self.sources = [{"id": n, "uid": f"p-{n}", "name": f"Metrics {n}", "type": "prometheus"} for n in (1, 2)]

    def answer(self, route, body):
        match route:
            case _ if route in self.answers:
                return self.answers[route]
            case "GET /api/datasources":
                return 200, self.sources
            case "GET /api/folders":
                return 200, self.folders
            case "POST /api/folders":
                self.folders.append({"id": (n := len(self.folders) + 1), "uid": f"f-{n}", "title": body["title"]})
                return 200, self.folders[-1]
            case "POST /api/dashboards/db":
                return self._save(body["dashboard"], body.get("folderUid"), body.get("overwrite"))
        return 404, {"message": "Not found"}

    def _save(self, board, folder, overwrite):
        if board.get("id") or len(board["uid"]) > 40 or folder not in (f["uid"] for f in self.folders):
            return 400, {"message": "bad request data"}
        if board["uid"] in self.boards and not overwrite:
            return 412, {"message": "The dashboard has been changed by someone else", "status": "version-mismatch"}
        self.boards[board["uid"]] = folder, board
        return 200, {"uid": board["uid"], "url": f"/grafana/d/{board['uid']}", "status": "success"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"] or 0)) or "null")
        route = f"{self.command} {self.path.partition('/grafana')[2]}"
        known = self.headers["authorization"] in LOGINS
        status, answer = self.server.answer(route, body) if known else (401, {"message": "Invalid API key"})
        self.send_response(status)
        self.end_headers()
        self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def grafana():
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def push(url, token=TOKEN, **wanted):
    return list(Grafana(url, token).push("Tygel", ANY | wanted))


def opens_with(grafana):
    return grafana.boards["tygel-overview"][1]["templating"]["list"][0]["current"]["value"]


def test_the_command_installs_every_board_and_says_what_is_lacking(grafana):
    done = tygel("grafana", "push", "--url", grafana.url, "--prometheus", "Metrics 2", env={"GRAFANA_TOKEN": TOKEN})
    assert done.returncode == 0, done.stderr
    assert f"{grafana.url}d/tygel-overview" in done.stdout
    assert "grafana-clickhouse-datasource" in done.stderr
    assert (len(grafana.boards), opens_with(grafana)) == (6, "p-2")


def test_a_second_push_replaces_the_first(grafana):
    push(grafana.url)
    push(grafana.url.replace("://", "://admin:p%40ss@"), token="")
    assert [folder["title"] for folder in grafana.folders] == ["Other", "Tygel"]
    assert grafana.boards == {board["uid"]: ("f-2", board) for board in dashboards()}


def test_a_token_that_may_not_list_data_sources_can_name_one_by_uid(grafana):
    grafana.answers["GET /api/datasources"] = 403, {"message": "Permission denied"}
    push(grafana.url, prometheus="p-1")
    assert opens_with(grafana) == "p-1"


def test_an_unknown_data_source_is_refused_before_anything_is_written(grafana):
    with pytest.raises(NotPushed, match="it has Metrics 1, Metrics 2"):
        push(grafana.url, prometheus="Metrics")
    assert (len(grafana.folders), grafana.boards) == (1, {})


@pytest.mark.parametrize(
    ("route", "answer", "said"),
    [
        ("POST /api/folders", (403, {"message": "Access denied"}), "make the folder Tygel: .* 403 Access denied"),
        ("POST /api/dashboards/db", (400, {"message": "Cannot save provisioned dashboard"}), "400 Cannot save"),
        ("POST /api/dashboards/db", (502, b"<html>Bad gateway</html>"), "answered 502"),
        ("GET /api/datasources", (200, b"<html>Sign in</html>"), "not Grafana's API"),
        ("GET /api/folders", (200, {"ok": True}), "not Grafana's API"),
        ("GET /api/folders", (500, b"<p class=message>"), "not Grafana's API"),
    ],
)
def test_a_refusal_is_told_in_words(grafana, route, answer, said):
    grafana.answers[route] = answer
    with pytest.raises(NotPushed, match=said):
        push(grafana.url)


def test_no_error_shows_a_secret(grafana):
    for url, token, said in [
        (grafana.url, "s3cret", "401"),
        (grafana.url, "s3cret\nmore", "characters"),
        (grafana.url, "", "set GRAFANA_TOKEN"),
        (grafana.url.replace("://", "://admin:s3cret@"), "", "401"),
        (f"http://admin:s3cret@127.0.0.1:{free_port()}", "", "could not reach"),
        ("admin:s3cret@127.0.0.1", "", "should start with http"),
    ]:
        with pytest.raises(NotPushed, match=said) as refusal:
            push(url, token)
        assert "s3cret" not in str(refusal.value)
