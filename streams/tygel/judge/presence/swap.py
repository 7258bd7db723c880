"""A silent model swap: an agent asks for the same alias as before, and a model that never served it answers."""

import json

from tygel.autonomy.book import Book
from tygel.clock import from_seconds
from tygel.events.types import UNKNOWN
from tygel.judge.presence.pins import pins_on
from tygel.judge.presence.sightings import Sightings
from tygel.judge.watch import Breach, Finding, Look, Watch
from tygel.policy.presence import SwapRule
from tygel.store.database import Row
from tygel.store.sql import literal

MAX_ALIASES = 5_000
MAX_MODELS_PER_ALIAS = 50


class SwapWatch(Watch):
    name = "swap"

    @property
    def rules(self) -> list[SwapRule]:
        return self.policy.rules_of(SwapRule)

    def look(self, look: Look) -> list[Finding]:
        if not look.changed or not (met := self._served(look)):
            return []
        sightings = Sightings(look.memo, MAX_ALIASES, MAX_MODELS_PER_ALIAS)
        findings: list[Finding] = []
        for row in met:
            alias, model = json.dumps([row["agent"], row["environment"], row["requested_model"]]), row["model_version"]
            known_for = sightings.meet(alias, model, row["first"], row["last"])
            if not known_for or _model_is_pinned(look.book, row):
                continue
            rules = [rule for rule in self.rules if known_for >= rule.learn_for and rule.applies_to(row)]
            # Only alerts are rationed: one agent's made-up names must not spare another its revocation.
            findings += [
                _breach(rule, row, sightings.latest_besides(alias, model))
                for rule in rules
                if rule.revoke_to or sightings.may_alert(model, row["first"])
            ]
        sightings.save()
        return findings

    def _served(self, look: Look) -> list[Row]:
        at = f"toFloat64(least(assumeNotNull(finished_at), {literal(look.moment.now)}))"
        return self.database.rows(
            f"""SELECT agent, environment, requested_model, model_version, min({at}) AS first, max({at}) AS last,
                argMin(run_id, (finished_at, run_id)) AS first_run
            FROM runs WHERE {look.changed} AND requested_model != '' AND model_version != {literal(UNKNOWN)}
                AND NOT moved AND finished_at IS NOT NULL
            GROUP BY agent, environment, requested_model, model_version ORDER BY first, first_run
            LIMIT {MAX_MODELS_PER_ALIAS} BY agent, environment LIMIT {20 * MAX_ALIASES}"""
        )


def _model_is_pinned(book: Book, run: Row) -> bool:
    """Then the new model is either granted or a revision."""
    return any("model_version" in pin for pin in pins_on(book, run))


def _breach(rule: SwapRule, run: Row, before: str) -> Breach:
    time, alias = from_seconds(run["first"]), run["requested_model"]
    summary = (
        f"{run['agent']} asked for {alias} as before, and was served by {run['model_version']} instead of {before}"
    )
    configuration = {key: run[key] for key in ("agent", "environment", "model_version")}
    evidence = {"n": 1, "k": 1, "since": time, "run_ids": [run["first_run"]], "configuration": configuration}
    scope, back = {key: run[key] for key in rule.keys}, {"model_version": before}
    return Breach(rule, scope, time, summary, evidence, ("model_version",), back, time + rule.resolve_after)
