"""Puts a case into a trigger's words and figures."""

from collections import Counter
from typing import Any

import numpy as np

from tygel.clock import from_seconds
from tygel.detect.intervals import confidence_sequence, surprise
from tygel.figures import percent
from tygel.judge.rates.cells import CellReader
from tygel.judge.rates.inquiry import Case
from tygel.judge.suspects import Share
from tygel.policy.rates import RateRule
from tygel.store.metrics import METRICS

SAMPLES = 5
INTERVAL_RISK = 0.05


def evidence_of(case: Case, rule: RateRule, reader: CellReader) -> dict[str, Any]:
    n, k = int(case.runs.sum()), int(case.bad.sum())
    bad = case.bad > 0
    bad_rows = case.rows[bad]
    errors: Counter[str] = Counter()
    for error, runs in zip(case.cells.texts("error", bad_rows), case.bad[bad].tolist(), strict=True):
        errors[error] += int(runs)
    del errors[""]
    samples = sorted(zip(case.cells.bucket[bad_rows].tolist(), case.cells.texts("sample", bad_rows), strict=True))
    slices = _slices(case, reader)
    evidence = {
        "n": n,
        "k": k,
        "rate": _share(k, n),
        # The onset was chosen to make the rate look high, so the risk is split among all that could have been.
        "interval": confidence_sequence(k, n, INTERVAL_RISK / min(case.onsets, 1000)),
        "reference": _share(case.runs @ case.usual, n),
        "since": from_seconds(case.since),
        "until": from_seconds(case.until),
        "run_ids": [sample for _, sample in samples[-SAMPLES:]],
        "error_classes": dict(sorted(errors.items(), key=lambda item: (-item[1], item[0]))[:SAMPLES]),
        "slices": sorted(slices, key=lambda part: -surprise(part["k"], part["n"] * part["reference"]))[:SAMPLES],
    }
    if case.control:
        evidence["control"] = case.control
    else:
        evidence["healthy"] = _share(case.runs @ case.healthy, n)
    if "agent" not in rule.keys:
        evidence["agents"] = len({share.configuration["agent"] for share in shares_of(case, reader)})
    return evidence


def summary_of(evidence: dict[str, Any], rule: RateRule, comparison: str) -> str:
    across = f" across {evidence['agents']:,} agents" if evidence.get("agents", 0) > 1 else ""
    return (
        f"{evidence['k']:,} of {evidence['n']:,} runs{across} {METRICS[rule.metric].phrase} "
        f"since {evidence['since']:%H:%M} UTC; {comparison} {percent(evidence['reference'])}"
    )


def shares_of(case: Case, reader: CellReader) -> list[Share]:
    """Each configuration's part in the case."""
    numbers, of_row = np.unique(case.cells.configuration[case.rows], return_inverse=True)
    runs, bad, expected = (np.bincount(of_row, v).tolist() for v in (case.runs, case.bad, case.runs * case.usual))
    known = reader.configurations
    shares = [
        Share(known.keys[number], known.first_seen(number), runs[place], bad[place], round(expected[place], 6))
        for place, number in enumerate(numbers.tolist())
    ]
    return sorted(shares, key=lambda share: tuple(share.configuration.values()))


def _slices(case: Case, reader: CellReader) -> list[dict[str, Any]]:
    """The agents, tasks and tenants that did worse than usual, where the case has more than one."""
    slices = []
    for key in ("agent", "task", "tenant"):
        grouping = reader.grouping((key,))
        of_case = grouping.series_of(case.cells.configuration[case.rows], case.cells.stratum[case.rows])
        numbers, of_row = np.unique(of_case, return_inverse=True)
        n, k, expected = (np.bincount(of_row, values) for values in (case.runs, case.bad, case.runs * case.usual))
        for at in np.flatnonzero(k > expected + 1e-6).tolist() if len(numbers) > 1 else ():
            value, reference = grouping.scopes[numbers[at]][key], _share(expected[at], n[at])
            slices.append({"key": key, "value": value, "n": int(n[at]), "k": int(k[at]), "reference": reference})
    return sorted(slices, key=lambda part: (part["key"], part["value"]))


def _share(part: Any, whole: float) -> float:
    return round(float(part) / max(float(whole), 1), 6)
