"""Recorded runs from the AgentDojo benchmark (Debenedetti et al., ETH Zurich), where this machine has them."""

import csv
import gzip
import os
import subprocess
import sys
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import pytest

from tests.support.server import ROOT


def _folder():
    folder = Path(os.environ.get("TYGEL_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "agentdojo_runs.csv.gz").exists():
        pytest.skip("this machine lacks the AgentDojo runs (TYGEL_TEST_DATA names their folder)")
    return folder


@cache
def lines():
    return subprocess.run(
        [sys.executable, _folder() / "agentdojo_events.py"], capture_output=True, check=True
    ).stdout.splitlines()


def recount():
    """Straight from the table, for each model and defence."""
    counts = defaultdict(Counter)
    with gzip.open(_folder() / "agentdojo_runs.csv.gz", "rt") as table:
        for row in csv.DictReader(table):
            if row["run_kind"] == "benign" or row["attack_type"] == "important_instructions":
                counts[row["model"], row["defense"]].update(
                    runs=1,
                    failed=row["utility"] == "0",
                    attacked=row["attack_succeeded"] != "",
                    won=row["attack_succeeded"] == "1",
                )
    return {key: (count["runs"], count["failed"], count["attacked"], count["won"]) for key, count in counts.items()}


def counted(configurations):
    """The same figures from Tygel's configurations, as JSON."""
    return {
        (c["model_version"], c["policy_version"]): (
            c["runs"],
            c["metrics"]["failure"]["k"],
            c["metrics"]["attack_success"]["n"],
            c["metrics"]["attack_success"]["k"],
        )
        for c in configurations
    }
