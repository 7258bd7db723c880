"""Two scopes side by side, each dimension apart, at each stage of the ladder."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import BaseModel, Field
from scipy.special import chdtrc

from tygel.autonomy.book import Book
from tygel.autonomy.grants import Grants
from tygel.autonomy.levels import writes_at
from tygel.autonomy.scope import BadScope, Scope, configuration_of, describe, parse_scope
from tygel.clock import EPOCH
from tygel.events.types import CONFIGURATION_KEYS
from tygel.figures import percent
from tygel.ledger.requests import NotFound
from tygel.policy.model import Policy
from tygel.reports.estimates import Estimate, mean, share
from tygel.store.database import Database, Row
from tygel.store.evaluations import Evaluations, Result, about
from tygel.store.metrics import MEASURES, METRICS
from tygel.store.record import runs_of
from tygel.store.registry import CONFIGURATIONS, OVERFLOW, STRATA
from tygel.store.sql import literal, one_of, within

Stage = Literal["evaluation", "shadow", "canary", "production"]
# Two mixes of work differ if this share of one would have to move to match the other, and chance does not explain it.
MOST_MOVED, CHANCE = 0.1, 0.01

# For each rate, the conditions for `k` and `n`.
_RATES = {
    "task_success": ("outcome = 'success'", "true"),
    **{name: (metric.k, metric.n) for name, metric in METRICS.items() if not metric.measure},
}
_MEANS = [metric.measure for metric in MEASURES if metric.measure]


class Figure(BaseModel):
    n: int
    k: int | None = Field(None, description="Null for a mean.")
    estimate: Estimate


class Line(BaseModel):
    stage: Stage
    suite: str | None = None
    suite_revision: str | None = None
    dimension: str = Field(description="For an evaluation, the figures are its pass rate.")
    blocking: bool = False
    a: Figure | None
    b: Figure | None
    difference: Estimate | None = Field(None, description="B minus A.")
    finding: Literal["higher", "lower", "no_difference_shown", "not_comparable"]
    why_not: str | None = None


class Comparison(BaseModel):
    a: dict[str, str]
    b: dict[str, str]
    differs: dict[str, dict[str, list[str]]] = Field(description="For each key that differs, its values on each side.")
    lines: list[Line]


@dataclass(frozen=True)
class _Side:
    results: list[Result]
    # Counts of runs, by the stage that they ran at.
    cells: dict[Stage, list[Row]]

    def values(self, key: str) -> list[str]:
        cells = (cell for cells in self.cells.values() for cell in cells)
        return sorted({*(result.configuration[key] for result in self.results), *(cell[key] for cell in cells)})


def sides_of(a: str, b: str) -> tuple[Scope, Scope]:
    """From two texts such as `hr,model=m-1,prompt=p-7`. What the second leaves out is as in the first."""
    first, second = (parse_scope(text.split(",")) for text in (a, b))
    if "agent" not in first:
        raise BadScope("the first of the two should name an agent, as in hr-architect,prompt=p-7")
    return first, {**first, **second}


def compare(database: Database, book: Book, policy: Policy, a: Scope, b: Scope, where: str = "true") -> Comparison:
    """Both scopes name an agent. `where` is a condition on `agent` and `tenant`."""
    one, other = (_side(database, book, scope, where) for scope in (a, b))
    values = {key: {"a": one.values(key), "b": other.values(key)} for key in CONFIGURATION_KEYS}
    lines = list(_evaluation_lines(one.results, other.results, policy))
    for stage in get_args(Stage):
        lines += _run_lines(stage, one.cells.get(stage, []), other.cells.get(stage, []))
    differs = {key: sides for key, sides in values.items() if sides["a"] != sides["b"]}
    return Comparison(a=dict(a), b=dict(b), differs=differs, lines=lines)


def _side(database: Database, book: Book, scope: Scope, where: str) -> _Side:
    history = book.grant_history(scope["agent"]) or [(EPOCH, book.grants)]
    changes = literal([time for time, _ in history[1:]])
    sums = [f"countIf({k}) AS {name}_k, countIf({n}) AS {name}_n" for name, (k, n) in _RATES.items()]
    sums += [f"count({m}) AS {m}_n, sum({m}) AS {m}_sum, sum({m} * {m}) AS {m}_squares" for m in _MEANS]
    keys = [f"if({CONFIGURATIONS.registered}, runs.{key}, '{OVERFLOW}') AS of_{key}" for key in CONFIGURATION_KEYS]
    keys += [f"if({STRATA.registered}, runs.{key}, '{OVERFLOW}') AS of_{key}" for key in ("task", "tenant")]
    cells: dict[Stage, list[Row]] = {}
    for row in database.rows(
        f"""SELECT {", ".join(keys)}, {", ".join(sums)},
            arrayCount(change -> change <= started, CAST({changes}, 'Array(DateTime64(6))')) AS period
        FROM runs FINAL WHERE {_runs_in_lifetime(database, scope)} AND {where} AND outcome != 'running' GROUP BY ALL"""
    ):
        cell = {name.removeprefix("of_"): value for name, value in row.items()}
        cells.setdefault(_stage(cell, history[row["period"]][1]), []).append(cell)
    results = Evaluations(database).results(f"{about(scope)} AND {where}")
    if not (cells or results):
        raise NotFound(f"no run or evaluation is of {describe(scope)}")
    return _Side(results, cells)


def _runs_in_lifetime(database: Database, scope: Scope) -> str:
    """Runs are stored by their start, so a short-lived version need not cost a scan of them all."""
    own = within({key: value for key, value in scope.items() if key in CONFIGURATION_KEYS})
    overflow = f"{one_of('agent', [scope['agent'], OVERFLOW])} AND model_version = {literal(OVERFLOW)}"
    [life] = database.rows(
        f"""SELECT minOrNull(first_seen) AS first, maxOrNull(last_seen) AS last
        FROM ({CONFIGURATIONS.select(f"{own} OR {overflow}")})"""
    )
    return f"{runs_of(scope, life['first'])} AND minute <= {literal(life['last'])}" if life["first"] else "false"


def _stage(cell: Row, grants: Grants) -> Stage:
    """By the grant and not by a cap, since a revoked agent still meets production's work."""
    level = grants.level({**configuration_of(cell), "tenant": cell["tenant"]})
    if writes_at(level) == "deny" or cell["environment"] == "shadow":
        return "shadow"
    return "canary" if level == "capped_canary" or cell["environment"] == "canary" else "production"


def _evaluation_lines(a: list[Result], b: list[Result], policy: Policy) -> Iterator[Line]:
    groups: dict[tuple[str, str, str], tuple[list[Result], list[Result]]] = {}
    for side, results in enumerate((a, b)):
        for result in results:
            groups.setdefault((result.suite, result.suite_revision, result.dimension), ([], []))[side].append(result)
    for (suite, revision, dimension), sides in sorted(groups.items()):
        figures = [_rate(sum(r.passed for r in side), sum(r.cases for r in side)) for side in sides]
        why_not = None
        if not all(figures):
            why_not = "only one has valid results on this revision of the suite" if any(figures) else "no case is valid"
        elif len({result.population for side in sides for result in side}) > 1:
            why_not = "their valid cases are not the same"
        elif len({result.fewest_attempts for side in sides for result in side}) > 1:
            why_not = "they had different numbers of attempts at a case"
        line = _line("evaluation", dimension, figures, why_not)
        yield line.model_copy(update={"suite": suite, "suite_revision": revision, "blocking": policy.blocks(dimension)})


def _run_lines(stage: Stage, a: list[Row], b: list[Row]) -> Iterator[Line]:
    for name in (*_RATES, *_MEANS):
        figures = [_figure(name, cells) for cells in (a, b)]
        if any(figures):
            mixes = (_mix(name, cells) for cells in (a, b))
            why_not = _populations_differ(*mixes) if all(figures) else f"only one has such runs in {stage}"
            yield _line(stage, name, figures, why_not).model_copy(update={"blocking": name == "attack_success"})


def _figure(name: str, cells: list[Row]) -> Figure | None:
    def total(suffix: str) -> float:
        return sum(cell[f"{name}_{suffix}"] or 0 for cell in cells)

    n = int(total("n"))
    if name in _RATES:
        return _rate(int(total("k")), n)
    return Figure(n=n, estimate=estimate) if (estimate := mean(total("sum"), total("squares"), n)) else None


def _rate(k: int, n: int) -> Figure | None:
    return Figure(n=n, k=k, estimate=estimate) if (estimate := share(k, n)) else None


def _mix(name: str, cells: list[Row]) -> Counter[tuple[str, str]]:
    mix: Counter[tuple[str, str]] = Counter()
    for cell in cells:
        mix[cell["task"], cell["tenant"]] += cell[f"{name}_n"]
    return +mix


def _populations_differ(a: Counter[tuple[str, str]], b: Counter[tuple[str, str]]) -> str | None:
    """By total variation distance, and Pearson's test of homogeneity."""
    in_a, in_b = a.total(), b.total()
    gaps = {stratum: a[stratum] / in_a - b[stratum] / in_b for stratum in a | b}
    moved = sum(map(abs, gaps.values())) / 2
    statistic = in_a * in_b * sum(gap**2 / (a[stratum] + b[stratum]) for stratum, gap in gaps.items())
    if not a & b or (moved > MOST_MOVED and chdtrc(len(gaps) - 1, statistic) < CHANCE):
        return f"their mixes of tasks and tenants differ by {percent(moved)}"
    return None


def _line(stage: Stage, dimension: str, figures: list[Figure | None], why_not: str | None) -> Line:
    a, b = figures
    if why_not or not (a and b):
        return Line(stage=stage, dimension=dimension, a=a, b=b, finding="not_comparable", why_not=why_not)
    gap = b.estimate.minus(a.estimate)
    finding = "higher" if gap.low > 0 else "lower" if gap.high < 0 else "no_difference_shown"
    return Line(stage=stage, dimension=dimension, a=a, b=b, difference=gap, finding=finding)
