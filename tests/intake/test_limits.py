import subprocess
import sys

from tests.support.server import ROOT, environment

CAUSES = {
    **dict.fromkeys(("body", "body with no length", "decompressed body", "record"), "limit of 16,777,216 bytes"),
    **dict.fromkeys(
        ("events in an array", "events in lines", "events in a record"), "events than the limit of 100,000"
    ),
    **dict.fromkeys(("resources", "spans"), "span events than the limit of 100,000"),
    **dict.fromkeys(("event", "repeated cell"), "the limit is 65,536"),
    **dict.fromkeys(("row", "quoted row"), "limit of 8,388,608 characters"),
    "nesting": "more than 200 levels",
    "span": "limit of 4,194,304 bytes",
    "OTLP objects": "limit of 1,000,000",
    "OTLP nesting": "recursion limit",
    "repeated resource": "limit of 50,331,648 bytes",
    "columns": "limit of 2,000",
}


def test_past_each_limit_the_refusal_names_it_under_a_cap_on_memory_and_time(tmp_path):
    command = [sys.executable, "-m", "tests.intake.past_limits", tmp_path]
    done = subprocess.run(command, cwd=ROOT, env=environment(), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    said = dict(line.split("\t") for line in done.stdout.splitlines())
    assert said.keys() == CAUSES.keys()
    for case, cause in CAUSES.items():
        assert cause in said[case], case
