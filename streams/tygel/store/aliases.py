"""What the gate knows of the fleet, from memory: which model last served each alias, and what has run."""

from datetime import datetime

from tygel.autonomy.roster import Roster
from tygel.autonomy.scope import Scope, configuration_of
from tygel.clock import EPOCH
from tygel.events.types import UNKNOWN, UNREPORTED
from tygel.store.database import Database
from tygel.store.registry import CONFIGURATIONS
from tygel.store.sql import literal
from tygel.store.tally import changed_since

MAX_ALIASES_PER_AGENT = 200
MAX_ALIASES = 100_000


class ServedModels:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._read_through = EPOCH
        self._registered = 0
        self._rosters: dict[str, Roster] = {}
        # By agent, then by environment and alias: the model, and when it served.
        self._models: dict[str, dict[tuple[str, str], tuple[datetime, str]]] = {}

    def model_for(self, query: Scope, alias: str) -> str | None:
        environment = query.get("environment", UNREPORTED["environment"])
        served = self._models.get(query["agent"], {}).get((environment, alias))
        return served[1] if served else None

    def roster_of(self, agent: str) -> Roster | None:
        return self._rosters.get(agent)

    def refresh(self) -> None:
        """Every worker calls this about once a second. It blocks, and may raise `StoreError`."""
        [now] = self._database.rows(
            f"""SELECT (SELECT max(folded_at) FROM runs WHERE folded_at >= {literal(self._read_through)}) AS folded_at,
                (SELECT uniqExact(configuration_id) FROM configurations) AS registered"""
        )
        if now["folded_at"] and now["folded_at"] > self._read_through:
            self._read_aliases()
            self._read_through = now["folded_at"]
        if now["registered"] != self._registered:
            self._read_rosters()
            self._registered = now["registered"]

    def _read_aliases(self) -> None:
        """A sender's clock cannot date a run past its arrival, so one from the future does not pin an alias."""
        for row in self._database.rows(
            f"""SELECT agent, environment, requested_model, max((least(outcome_at, arrived), model_version)) AS served,
                served.1 AS served_at, served.2 AS model
            FROM runs WHERE {changed_since(self._read_through)} AND requested_model != ''
                AND model_version != {literal(UNKNOWN)}
            GROUP BY agent, environment, requested_model ORDER BY served DESC
            LIMIT {MAX_ALIASES_PER_AGENT} BY agent LIMIT {MAX_ALIASES}"""
        ):
            if row["agent"] in self._models or len(self._models) < MAX_ALIASES:
                models = self._models.setdefault(row["agent"], {})
                key, served = (row["environment"], row["requested_model"]), (row["served_at"], row["model"])
                models[key] = max(served, models.get(key, served))
                if len(models) > MAX_ALIASES_PER_AGENT:
                    del models[min(models, key=models.__getitem__)]

    def _read_rosters(self) -> None:
        sizes = self._database.rows(
            "SELECT agent, uniqExact(configuration_id) AS size FROM configurations GROUP BY agent"
        )
        changed = [row["agent"] for row in sizes if row["size"] != len(self._rosters.get(row["agent"], ()))]
        found: dict[str, list[Scope]] = {}
        of_changed = f"agent IN (SELECT arrayJoin(CAST({literal(changed)}, 'Array(String)')))"
        for row in self._database.rows(CONFIGURATIONS.members(of_changed) + " ORDER BY first_seen"):
            found.setdefault(row["agent"], []).append(configuration_of(row))
        kept = {row["agent"]: self._rosters.get(row["agent"], Roster()) for row in sizes}
        self._rosters = kept | {agent: Roster().extended(configurations) for agent, configurations in found.items()}
