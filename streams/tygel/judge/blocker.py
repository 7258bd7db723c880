"""Blockers: one matching event is a breach. They are read straight from `events`, ahead of the fold."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from pydantic import BaseModel

from tygel.autonomy.scope import SCOPE_KEYS, describe
from tygel.autonomy.trigger import Trigger
from tygel.events.schema import field_kinds
from tygel.events.types import UNREPORTED
from tygel.judge.health import UNATTRIBUTED_BLOCKER
from tygel.judge.watch import Breach, Finding, Look, Moment, Passed, Watch
from tygel.policy.blocker import BlockerRule
from tygel.store.attribution import expired_reports_of, of_runs, reports_of
from tygel.store.cursor import Span
from tygel.store.database import Row
from tygel.store.fold import RUN_TEXTS
from tygel.store.registry import configurations_of
from tygel.store.sql import all_of, any_of, literal, one_of

# A run's own report is often just behind its findings.
GRACE = timedelta(seconds=3)
# An attack that is tried in staging must not revoke production. If its run takes longer to say, production is assumed.
ENVIRONMENT_GRACE = timedelta(seconds=30)
MAX_HELD = 50_000
EVENTS_PER_QUERY = 500_000
_DETAILS = ("type", "run_id", "id", "kind", "result", "pattern_id", "content_hash", "source", "incident_id")
_FIELDS = tuple(dict.fromkeys((*_DETAILS, *SCOPE_KEYS, *RUN_TEXTS)))

Environments = dict[str, set[str]]
"""Those in which each agent has run."""


class Hit(BaseModel):
    """An event that matched a rule's own conditions. `fields` holds what it carried."""

    rule: str
    time: datetime
    arrived: datetime
    fields: dict[str, str]
    # Whether it is still unknown whose event this is.
    orphan: bool = False
    announced: bool = False
    # Until when it waits to learn in which of its agent's environments it happened.
    waits_until: datetime | None = None

    @property
    def run_id(self) -> str:
        return self.fields.get("run_id", "")

    @property
    def agent(self) -> str:
        return self.fields.get("agent", "")

    def is_overdue(self, moment: Moment) -> bool:
        return self.orphan and not self.announced and self.has_had_its_grace(moment)

    def has_had_its_grace(self, moment: Moment) -> bool:
        """While intake is behind, the run may be waiting in another partition, so the grace does not pass."""
        return not moment.live or self.arrived + GRACE <= moment.heard_through

    def runs_among(self, reports: dict[str, dict[str, Row]]) -> list[Row]:
        """An event that names its agent takes nothing from another agent's run of the same id."""
        return [run for agent, run in sorted(reports.get(self.run_id, {}).items()) if self.agent in ("", agent)]


class BlockerWatch(Watch):
    name = "blocker"
    _held: list[Hit] | None = None

    @property
    def rules(self) -> list[BlockerRule]:
        return self.policy.rules_of(BlockerRule)

    def look(self, look: Look) -> list[Finding]:
        rules = {rule.name: rule for rule in self.rules}
        if self._held is None:
            self._held = [hit for hit in map(Hit.model_validate, look.memo.get("held", [])) if hit.rule in rules]
        reported = self._newly_reported(look.new, self._held)
        due: list[Hit] = []
        held: list[Hit] = []
        for hit in self._held:
            has_waited = hit.waits_until is not None and hit.waits_until <= look.moment.now
            (due if has_waited or hit.run_id in reported or hit.is_overdue(look.moment) else held).append(hit)
        due += [hit for piece in look.new.pieces(EVENTS_PER_QUERY) for hit in self._hits(piece)]

        findings: list[Finding] = []
        reports = reports_of(self.database, {hit.run_id for hit in due if hit.run_id})
        lost = {hit.run_id for hit in due if hit.has_had_its_grace(look.moment) and not hit.agent} - {"", *reports}
        reports |= expired_reports_of(self.database, lost if look.moment.live else ())
        environments = self._environments({hit.agent for hit in due if hit.agent and not hit.runs_among(reports)})
        for hit in sorted(due, key=lambda hit: (hit.time, sorted(hit.fields.items()))):
            rule, runs = rules[hit.rule], hit.runs_among(reports)
            waits_until = None if runs else _waits_until(rule, hit, environments, look.moment)
            for run in runs or (None,):
                subject = None if waits_until else _subject(rule, hit, run, environments)
                if subject and rule.applies_to(subject) and _inherited_match(rule, subject):
                    findings.append(self._breach(rule, hit, run, subject, look))
            # The run's last report may still name another environment or version than was taken for it.
            finished = runs and all(run["finished"] for run in runs)
            if hit.run_id and not finished and _needs(rule) - hit.fields.keys():
                held.append(hit.model_copy(update={"orphan": not (subject or waits_until), "waits_until": waits_until}))

        announced = list(self._unattributed(held, look))
        if due or announced:
            held = [hit for hit in held if hit.arrived > look.moment.now - self.policy.history or not look.moment.live]
            self._held = sorted(held, key=lambda hit: (hit.orphan, hit.arrived))[-MAX_HELD:]
            look.memo["held"] = [hit.model_dump(mode="json") for hit in self._held]
            waiting = {hit.rule for hit in held if hit.orphan}
            findings += [
                Passed(UNATTRIBUTED_BLOCKER, {"rule": name}, look.moment.now) for name in rules.keys() - waiting
            ]
        return findings + announced

    def _hits(self, new: Span) -> Iterator[Hit]:
        conditions = {rule.name: _own_conditions(rule) for rule in self.rules}
        matching = f"FROM events WHERE {new.sql} AND {any_of(conditions.values())}"
        # Most looks find nothing, and this tells so in a third of the time.
        if not self.database.value(f"SELECT 1 {matching} LIMIT 1"):
            return
        matched = ", ".join(f"if({sql}, {literal(name)}, '')" for name, sql in conditions.items())
        for row in self.database.rows(
            f"""SELECT time, min(arrived) AS first_arrived, arrayFilter(name -> name != '', [{matched}]) AS rules,
                {", ".join(_FIELDS)}
            {matching} GROUP BY ALL"""
        ):
            fields = {name: row[name] for name in _FIELDS if row[name]}
            for rule in row["rules"]:
                yield Hit(rule=rule, time=row["time"], arrived=row["first_arrived"], fields=fields)

    def _newly_reported(self, new: Span, held: list[Hit]) -> set[str]:
        if not (held and new.may_hold("agent_run")):
            return set()
        runs = of_runs({hit.run_id for hit in held})
        query = f"SELECT DISTINCT run_id FROM events WHERE {new.sql} AND type = 'agent_run' AND {runs}"
        return {row["run_id"] for row in self.database.rows(query + " SETTINGS use_skip_indexes = 0")}

    def _environments(self, agents: set[str]) -> Environments:
        found = configurations_of(self.database, agents)
        return {agent: {configuration["environment"] for configuration, _ in known} for agent, known in found.items()}

    def _breach(self, rule: BlockerRule, hit: Hit, run: Row | None, subject: dict[str, str], look: Look) -> Breach:
        scope = {key: subject[key] for key in rule.keys if key in subject}
        needed_run = run if run and (_needs(rule) - {"environment"}) - hit.fields.keys() else None
        time = max(hit.time, needed_run["seen_at"]) if needed_run else hit.time
        arrived = hit.arrived
        if (latest := look.book.latest(rule.name, scope)) and latest.closed_at:
            arrived = self._first_arrival(hit, subject.get("agent", ""), latest)
        what = " ".join(hit.fields[name] for name in ("type", "kind", "result") if name in hit.fields)
        where = f"run {hit.run_id} of {describe(scope)}" if hit.run_id else describe(scope)
        details = {name: hit.fields[name] for name in _DETAILS if name in hit.fields and name != "run_id"}
        evidence = {"n": 1, "k": 1, "since": hit.time, "run_ids": [hit.run_id] if hit.run_id else [], "event": details}
        evidence["configuration"] = {key: subject[key] for key in SCOPE_KEYS if key in subject}
        arrived = max(arrived, needed_run["first_arrived"]) if needed_run else arrived
        return Breach(
            rule, scope, time, f"{what} in {where}", evidence, lapses_at=time + rule.resolve_after, arrived=arrived
        )

    def _first_arrival(self, hit: Hit, agent: str, closed: Trigger) -> datetime:
        """A redelivered event is as old as its first copy, and an incident's closing report as its first report."""

        def alike(*names: str) -> str:
            return all_of(f"{name} = {literal(hit.fields.get(name, ''))}" for name in names)

        [copies] = self.database.rows(
            f"""SELECT minOrNull(arrived) AS first, max(incident_id != '' AND recovered_at IS NOT NULL) AS closes
            FROM events WHERE {of_runs([hit.run_id])} AND time = {literal(hit.time)} AND {alike(*_DETAILS, "agent")}"""
        )
        first: datetime | None = copies["first"]
        if copies["closes"]:
            runs = {hit.run_id, *closed.evidence.get("run_ids", ())} - {""}
            first = self.database.value(
                f"""SELECT minOrNull(arrived) FROM events WHERE {alike("type", "kind", "incident_id")}
                AND (agent = {literal(agent)} AND agent != '' OR {one_of("run_id", runs)})"""
            )
        return first or hit.arrived

    def _unattributed(self, held: list[Hit], look: Look) -> Iterator[Breach]:
        live = look.moment.live
        for hit in held:
            if hit.is_overdue(look.moment):
                hit.announced = True
                summary = f"an event of run {hit.run_id} matches {hit.rule}, but nothing says whose run that is"
                evidence = {"since": hit.time, "run_ids": [hit.run_id]}
                time = look.moment.now if live else hit.time
                yield Breach(
                    UNATTRIBUTED_BLOCKER,
                    {"rule": hit.rule},
                    time,
                    summary,
                    evidence,
                    lapses_at=time + timedelta(days=1),
                )


def _own_conditions(rule: BlockerRule) -> str:
    """A field that the event can take from its run passes here if it is left out, and is checked later."""
    conditions = []
    for name, values in rule.when.items():
        if field_kinds()[name] == "flag":
            conditions.append(one_of(f"ifNull(`{name}`, false)", [value == "true" for value in values]))
        else:
            conditions.append(one_of(f"`{name}`", (*values, "") if name in RUN_TEXTS else values))
    return all_of(conditions)


def _inherited_match(rule: BlockerRule, subject: dict[str, str]) -> bool:
    return all(subject.get(name) in values for name, values in rule.when.items() if name in RUN_TEXTS)


def _needs(rule: BlockerRule) -> set[str]:
    """What must be known of an event before this rule can judge it, of all that a run can tell."""
    return {*rule.keys, *rule.match, *rule.exclude, *rule.when} & set(RUN_TEXTS)


def _waits_until(rule: BlockerRule, hit: Hit, environments: Environments, moment: Moment) -> datetime | None:
    in_doubt = "environment" in _needs(rule) - hit.fields.keys() and len(environments.get(hit.agent, ())) > 1
    until = hit.arrived + ENVIRONMENT_GRACE
    return until if moment.live and hit.run_id and in_doubt and moment.now < until else None


def _subject(rule: BlockerRule, hit: Hit, run: Row | None, environments: Environments) -> dict[str, str] | None:
    """The event with what its run adds, or None while too little is known. An empty scope would match everyone."""
    if run:
        return {**UNREPORTED, **{name: run[name] for name in RUN_TEXTS if run[name]}, **hit.fields}
    seen = environments.get(hit.agent, set())
    subject = {"environment": min(seen) if len(seen) == 1 else UNREPORTED["environment"], **hit.fields}
    return None if hit.run_id and _needs(rule) - subject.keys() else subject
