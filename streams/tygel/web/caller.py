"""A known caller, and the part of the fleet that their token covers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException

from tygel.autonomy.scope import Scope
from tygel.autonomy.trigger import Trigger
from tygel.events.validate import Batch, Screen
from tygel.policy.access import Role
from tygel.store.attribution import RUNS_PER_LOOKUP, reports_of, runs_of_others
from tygel.store.database import Database
from tygel.store.sql import all_of, one_of

# Whose each run is, by its id. Empty for one that an event has named but that has not been found.
Runs = dict[str, Scope]


@dataclass(frozen=True)
class Caller:
    name: str
    roles: frozenset[Role]
    # None means all.
    agents: frozenset[str] | None = None
    tenants: frozenset[str] | None = None

    @property
    def narrowed(self) -> bool:
        return self.agents is not None or self.tenants is not None

    def covers(self, scope: Scope) -> bool:
        """All of the scope is this caller's. One that names no tenant holds every tenant's data."""
        return all(scope.get(key) in allowed for key, allowed in self._limits())

    def covers_agent(self, agent: str) -> bool:
        return self.agents is None or agent in self.agents

    def sees(self, trigger: Trigger) -> bool:
        """A trigger on a wider scope is shown if its evidence is one event of this caller's."""
        return self.covers(trigger.subject)

    def sql(self, agent: str = "agent", tenant: str = "tenant") -> str:
        """A condition for the rows that this caller may see, given the columns that say whose a row is."""
        columns = {"agent": agent, "tenant": tenant}
        return all_of(one_of(columns[key], sorted(allowed)) for key, allowed in self._limits())

    def sql_on_counts(self) -> str:
        """The same for the `counts` table, which knows the agent only by its configurations."""
        agent_of = "(SELECT configuration_id FROM configurations WHERE {})"
        return all_of(
            f"configuration_id IN {agent_of.format(one_of(key, allowed))}" if key == "agent" else one_of(key, allowed)
            for key, allowed in self._limits()
        )

    def require(self, scope: Scope) -> None:
        """Answers 403 unless all of the scope is this caller's."""
        if refusal := self._refusal(scope):
            raise HTTPException(403, refusal)

    def completed(self, scope: Scope) -> dict[str, str]:
        """With the agent and tenant that go without saying, since the token covers only one."""
        implied = {key: next(iter(allowed)) for key, allowed in self._limits() if len(allowed) == 1}
        return {**implied, **scope}

    def screened(self, read: Callable[[Screen | None], Batch], database: Database) -> Batch:
        """Reads a request, and again if it names other tenants' runs, which it could alter and then see. May block."""
        if self.tenants is None:
            return self._placed(read, database)
        named: set[str] = set()
        taken: set[str] = set()

        def guarded(screen: Screen | None) -> Batch:
            def guard(event: dict[str, Any]) -> str | None:
                if reason := screen and screen(event):
                    return reason
                named.add(run_id := event.get("run_id") or "")
                return "run_id: is in use outside this token's tenants" if run_id in taken else None

            return read(guard)

        batch = self._placed(guarded, database)
        taken.update(runs_of_others(database, named - {""}, self.tenants))
        return self._placed(guarded, database) if taken else batch

    def _placed(self, read: Callable[[Screen | None], Batch], database: Database) -> Batch:
        """Reads again if some events need their run to say whose they are."""
        runs: Runs = {}
        batch = read(self.screen(runs))
        if not (runs and batch.rejected):
            return batch
        unplaced = [id for id, whose in runs.items() if not whose]
        for start in range(0, len(unplaced), RUNS_PER_LOOKUP):
            for id, reports in reports_of(database, unplaced[start : start + RUNS_PER_LOOKUP]).items():
                if len(own := [report for report in reports.values() if self.covers(report)]) == 1:
                    runs[id] = {key: own[0][key] for key, _ in self._limits()}
        return read(self.screen(runs))

    def screen(self, known: Runs | None = None) -> Screen | None:
        """For one request's events. Each that passes names its agent and tenant, so no run can lend it another's."""
        if not self.narrowed:
            return None
        keys = [key for key, _ in self._limits()]
        runs = {} if known is None else known

        def screen(event: dict[str, Any]) -> str | None:
            stated = {key: event[key] for key in keys if event.get(key)}
            whose = self.completed({**runs.get(event.get("run_id") or "", {}), **stated})
            if refusal := self._refusal(whose):
                if event.get("run_id") and len(whose) < len(keys):
                    runs.setdefault(event["run_id"], {})
                return refusal
            event.update(whose)
            if event["type"] == "agent_run":
                runs[event["run_id"]] = whose
            return None

        return screen

    def _refusal(self, scope: Scope) -> str | None:
        for key, allowed in self._limits():
            if key not in scope:
                return f"{key}: is required, since this token covers only some {key}s"
            if scope[key] not in allowed:
                return f"{key}: this token does not cover that {key}"
        return None

    def _limits(self) -> Iterator[tuple[str, frozenset[str]]]:
        for key, allowed in (("agent", self.agents), ("tenant", self.tenants)):
            if allowed is not None:
                yield key, allowed
