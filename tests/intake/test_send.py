import json

from typer.testing import CliRunner

from tests.support.events import run, write_lines
from tygel.cli import send, sinks


def test_send_passes_on_no_unknown_field(tmp_path, monkeypatch):
    passed_on = []
    monkeypatch.setattr(sinks.HttpSink, "send", lambda _, texts: passed_on.extend(texts) or [])
    known = [run("r-1", 0), run("r-2", 0, cost_usd=0.25)]
    file = write_lines(tmp_path / "f", [{**known[0], "prompt": "marked", "remedy": "marked"}, known[1]])
    done = CliRunner().invoke(send.app, [str(file), "--data", str(tmp_path), "--json"])
    assert json.loads(done.stdout) == {"accepted": 2, "rejected": 0, "unknown_fields": {"prompt": 1, "remedy": 1}}
    assert list(map(json.loads, passed_on)) == known
