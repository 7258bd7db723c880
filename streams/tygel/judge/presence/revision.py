"""Revision: an agent that has a grant runs a configuration that no grant matches."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta

from tygel.autonomy.book import Book
from tygel.autonomy.decisions import Promoted
from tygel.autonomy.scope import Scope, configuration_of, frozen, versions_of
from tygel.clock import from_seconds
from tygel.events.types import CONFIGURATION_KEYS, UNKNOWN
from tygel.judge.presence.pins import broken_pins, differences
from tygel.judge.watch import Breach, Finding, Look, Passed, Watch
from tygel.policy.presence import RevisionRule
from tygel.store.database import Row
from tygel.store.sql import all_of, any_of, literal, one_of

# A run that lacks a granted version gets this long for another of its reports to name it.
GRACE = timedelta(seconds=10)
# An alert resolves when the configuration has not run for this long.
RETIRED_AFTER = timedelta(hours=1)
# The first cap already holds every configuration after it, so more triggers would only be noise.
MAX_STANDING_PER_AGENT = 10

_CONFIGURATION = ", ".join(f"any({key}) AS {key}" for key in CONFIGURATION_KEYS)
_END = "ifNull(finished_at, outcome_at)"
_WHEN = f"min(toInt64(minute)) AS first_minute, min({_END}) AS first_finish"
_EVIDENCE = f"""min(arrived) AS first_arrived, max(arrived) AS last_arrived, max({_END}) AS last_finish,
    argMin(run_id, ({_END}, run_id)) AS first_run, argMin(requested_model, ({_END}, run_id)) AS alias"""


class RevisionWatch(Watch):
    """Its memo holds times in seconds: `judged`, the last look that saw runs, and `since`, the last such look before
    the `grants` changed. `waiting` holds the configurations within their grace, each with its earliest minute."""

    name = "revision"
    _sequence = -1
    _grants = ""
    _any_pinned = False

    @property
    def rules(self) -> list[RevisionRule]:
        return self.policy.rules_of(RevisionRule)

    def look(self, look: Look) -> list[Finding]:
        findings: list[Finding] = []
        if self._sequence != look.book.sequence:
            self._read_grants(look.book)
        if look.memo.get("grants") != self._grants:
            # A late label refolds an old run, which must not be held against grants that came after it.
            look.memo.update(grants=self._grants, since=look.memo.get("judged", 0))
            findings += self._granted_since(look.book, look.moment.now)
        since = from_seconds(look.memo["since"])
        waiting: dict[int, int] = dict(look.memo.get("waiting", []))
        look.memo["waiting"] = []
        if look.changed:
            look.memo["judged"] = look.moment.now.timestamp()
        if not self._any_pinned:
            return findings
        for rule in self.rules:
            findings += self._judge(rule, waiting, since, look)
        return findings

    def _read_grants(self, book: Book) -> None:
        self._sequence = book.sequence
        promotions = [entry.decision for entry in list(book.announcements) if isinstance(entry.decision, Promoted)]
        scopes = [*(line.grant.scope for line in self.policy.grants), *(promoted.scope for promoted in promotions)]
        self._grants = f"{self.policy.digest}+{len(promotions)}"
        self._any_pinned = any("agent" in scope and (versions_of(scope) or "environment" in scope) for scope in scopes)

    def _granted_since(self, book: Book, now: datetime) -> Iterator[Passed]:
        rules = {rule.name: rule for rule in self.rules}
        for trigger in list(book.standing.values()):
            if trigger.rule in rules and trigger.kind == "revision":
                granted = not broken_pins(book, trigger.evidence["configuration"])
                yield from [Passed(rules[trigger.rule], trigger.scope, now)] if granted else ()

    def _judge(self, rule: RevisionRule, waiting: dict[int, int], since: datetime, look: Look) -> Iterator[Breach]:
        """Finds suspects among the changed rows, which is cheap, and then reads those configurations' runs in full."""
        standing = Counter(t.scope.get("agent") for t in list(look.book.standing.values()) if t.rule == rule.name)
        recent = f"arrived >= {literal(since)}"
        suspects, dealt_with, seen = dict(waiting), [], set()
        changed = f"runs WHERE {look.changed} AND {recent}"
        for run in self._ungranted(rule, changed, _WHEN, look.book) if look.changed else ():
            scope = _scope(rule, run)
            latest = look.book.latest(rule.name, scope)
            if latest and not latest.closed_at:
                if rule.revoke_to:
                    continue
            elif frozen(scope) not in seen:
                if standing[scope.get("agent")] >= MAX_STANDING_PER_AGENT:
                    continue
                standing[scope.get("agent")] += 1
                seen.add(frozen(scope))
            number, minute = int(run["configuration_id"]), int(run["first_minute"])
            suspects[number] = min(minute, suspects.get(number, minute))
            if latest and latest.closed_at:
                dealt_with.append(f"configuration_id = {number} AND arrived <= {literal(latest.closed_at)}")
        if not suspects:
            return
        chosen = [f"minute >= {min(suspects.values())}", one_of("configuration_id", suspects), recent]
        in_full = f"runs FINAL WHERE {all_of(chosen)} AND NOT {any_of(dealt_with)}"
        for run in self._ungranted(rule, in_full, f"{_WHEN}, {_EVIDENCE}", look.book):
            incomplete = any(run[key] == UNKNOWN for key in differences(run["pin"], run))
            if incomplete and look.moment.live and run["first_arrived"] + GRACE > look.moment.heard_through:
                look.memo["waiting"].append((run["configuration_id"], run["first_minute"]))
            else:
                yield _breach(rule, run, look.moment.now)

    def _ungranted(self, rule: RevisionRule, rows: str, facts: str, book: Book) -> Iterator[Row]:
        """Ended runs that no grant matches, grouped by all that the rule can tell apart, earliest first."""
        keys = ", ".join(sorted({"tenant", *rule.match, *rule.exclude} - set(CONFIGURATION_KEYS)))
        for run in self.database.rows(
            f"""SELECT configuration_id, {_CONFIGURATION}, {keys}, outcome = 'success' AS succeeded, timed_out,
                {facts}
            FROM {rows} AND NOT moved AND (finished_at IS NOT NULL OR timed_out)
            GROUP BY configuration_id, {keys}, succeeded, timed_out ORDER BY first_finish, configuration_id, {keys}"""
        ):
            pins = broken_pins(book, run)
            # A run that failed before any model answered has no served model to name.
            unserved = run["model_version"] == UNKNOWN and not run["succeeded"]
            excused = unserved and any(differences(pin, run) == ("model_version",) for pin in pins)
            # A start notice need not name every version, so only those that it states are held against it.
            excused |= run["timed_out"] and any(_lacks_only(pin, run) for pin in pins)
            if pins and not excused and rule.applies_to(run):
                yield {**run, "pin": pins[0]}


def _lacks_only(pin: Scope, run: Row) -> bool:
    return all(run[key] == UNKNOWN for key in differences(pin, run))


def _scope(rule: RevisionRule, run: Row) -> dict[str, str]:
    return {key: run[key] for key in rule.keys if run[key]}


def _breach(rule: RevisionRule, run: Row, now: datetime) -> Breach:
    pin, time = run["pin"], run["first_finish"]
    changed = differences(pin, run)
    ran, granted = (", ".join(f"{key} {versions[key]}" for key in changed) for versions in (run, pin))
    summary = f"{run['agent']} ran {ran}, which no grant matches; it is granted {granted}"
    if changed == ("model_version",) and run["alias"] not in ("", run["model_version"]):
        summary += f", and asked for {run['alias']}"
    configuration = configuration_of(run) | ({"tenant": run["tenant"]} if run["tenant"] else {})
    evidence = {"n": 1, "k": 1, "since": time, "run_ids": [run["first_run"]], "configuration": configuration}
    lapses_at = min(run["last_finish"], now) + RETIRED_AFTER
    suspects, way_back = (changed, pin) if versions_of(pin) else ((), None)
    return Breach(rule, _scope(rule, run), time, summary, evidence, suspects, way_back, lapses_at, run["last_arrived"])
