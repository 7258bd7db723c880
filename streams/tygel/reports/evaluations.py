"""Evaluation results by dimension and slice. Nothing adds them up to a score."""

from pydantic import Field

from tygel.autonomy.scope import Scope
from tygel.policy.model import Policy
from tygel.reports.estimates import Estimate, share
from tygel.store.database import Database
from tygel.store.evaluations import Evaluations, Result, about
from tygel.store.sql import within


class Report(Result, frozen=True):
    """`passed`, `failed` and `invalid` count cases. A case has failed if any attempt at it has."""

    blocking: bool
    pass_rate: Estimate | None = Field(description="Of the valid cases. Null if there are none.")
    slices: list["Report"] = []


def evaluation_reports(database: Database, policy: Policy, scope: Scope, where: str = "true") -> list[Report]:
    """One for each configuration, suite revision and dimension, oldest first. `where` is on `evaluations`."""
    environment = within({key: scope[key] for key in scope.keys() & {"environment"}})
    store, wanted = Evaluations(database), f"{about(scope)} AND {environment} AND {where}"

    def report(result: Result, slices: list[Report]) -> Report:
        blocking, pass_rate = policy.blocks(result.dimension), share(result.passed, result.cases)
        return Report(**vars(result), blocking=blocking, pass_rate=pass_rate, slices=slices)

    slices: dict[str, list[Report]] = {}
    for result in store.results(f"{wanted} AND slice != ''", by_slice=True):
        slices.setdefault(result.sql, []).append(report(result, []))
    return [report(result, slices.get(result.sql, [])) for result in store.results(wanted)]
