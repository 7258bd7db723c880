import pytest

from tests.support.server import tygel
from tests.support.terminal import command


@pytest.fixture
def check(tmp_path):
    def checked(text, *options):
        (tmp_path / "policy.yaml").write_text(text)
        return command("policy", "check", tmp_path / "policy.yaml", *options)

    return checked


def test_it_lists_what_the_policy_changes_and_the_defaults_on_request(check):
    text = """
grants: [{agent: hr, prompt_version: p-7, level: bounded_autonomy}]
rules:
  - {name: "[red]\\e[2J", kind: limit, metric: failure, max_rate: 5%, revoke_to: shadow, mode: observe}
  - {name: blind, after: 90s}
  - {name: changed, enabled: false}
"""
    done = check(text)
    shown = " ".join(done.stdout.split())
    assert "[red]\\x1b[2J limit metric: failure, max_rate: 0.05 would revoke to shadow" in shown
    assert "after: 90s" in shown and "Turned off changed" in shown and "hr prompt=p-7 bounded_autonomy" in shown
    assert "hijacked" not in shown and "hijacked" in check(text, "--all").stdout
    assert (done.exit_code, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("mode: observe", "only observes"),
        ("default_rules: false", "no rule revokes"),
        ("hooks: [{name: h, url: 'http://127.0.0.1:9/s3cret', secret_env: NOT_SET}]", "NOT_SET"),
        ("tokens: [{name: t, secret_env: NOT_SET, roles: read}]", "NOT_SET"),
    ],
)
def test_it_warns_of_what_loads_but_would_not_work(check, text, warning):
    done = check(text)
    assert done.exit_code == 0 and warning in done.stderr and "s3cret" not in done.output


def test_a_refused_policy_fails_with_its_line(tmp_path):
    (tmp_path / "p.yaml").write_text('rules:\n  - {name: a, kind: limit, metric: failure, "max_rat\\e": 0.1}\n')
    done = tygel("policy", "check", tmp_path / "p.yaml")
    assert (done.returncode, done.stdout) == (1, "")
    assert "p.yaml:2" in done.stderr and "did you mean `max_rate`" in done.stderr and "\x1b" not in done.stderr
