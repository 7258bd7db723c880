"""The `evaluation` rule: a blocking dimension failed, or a configuration is shown worse than its baseline."""

from collections.abc import Iterator
from functools import lru_cache
from math import log

from scipy.special import betainc, betaln

from tygel.autonomy.book import Book
from tygel.autonomy.levels import RUNG
from tygel.autonomy.scope import FrozenScope, Scope, describe, frozen, versions_of
from tygel.events.types import UNKNOWN, VERSION_KEYS
from tygel.judge.health import HEALTH
from tygel.judge.watch import Breach, Finding, Look, Passed, Watch
from tygel.policy.ladder import EvaluationRule
from tygel.policy.model import Policy
from tygel.policy.rule import Rule
from tygel.store.database import Database
from tygel.store.evaluations import KEEPER, Evaluations, Result, current
from tygel.store.sql import literal, within

# Evaluations are kept as history whether or not a rule judges them.
KEEPING = Rule(name="keep-evaluations", kind=HEALTH)


def log_evidence(worse: int, better: int) -> float:
    """A sign test on the cases where two configurations disagree, which may be looked at as often as results come.

    The likelihood ratio against a fair coin, averaged over all biases towards worse. By Ville's inequality, the chance
    that it ever passes 1/α is at most α if the configuration is not worse.
    """
    above_half = float(betainc(better + 1, worse + 1, 0.5))
    return (worse + better + 1) * log(2) + float(betaln(worse + 1, better + 1)) + log(max(above_half, 1e-300))


class EvaluationWatch(Watch):
    name = KEEPER

    def __init__(self, database: Database, policy: Policy) -> None:
        super().__init__(database, policy)
        self._store = Evaluations(database, unkept=False)
        # A result is its own key, so a pair is compared again only when either has new attempts.
        self._disagreements = lru_cache(10_000)(self._store.disagreements)

    @property
    def rules(self) -> list[Rule]:
        return [*self.policy.rules_of(EvaluationRule)] or [KEEPING]

    def look(self, look: Look) -> list[Finding]:
        agents = self._store.keep(look.new) if look.new.may_hold("evaluation") else set()
        rules = self.policy.rules_of(EvaluationRule)
        findings: list[Finding] = []
        for agent in sorted(agents) if rules else ():
            results = self._store.results(within({"agent": agent}))
            for rule in rules:
                findings += self._judge(rule, results, look.book)
        return findings

    def _judge(self, rule: EvaluationRule, results: list[Result], book: Book) -> Iterator[Finding]:
        series: dict[FrozenScope, list[Result]] = {}
        peers: dict[tuple[str, ...], list[Result]] = {}
        for result in results:
            peers.setdefault(_peer_group(result), []).append(result)
            if _is_judged(rule, result):
                series.setdefault(frozen({key: result.configuration[key] for key in rule.keys}), []).append(result)
        ages = {key: age for age, key in enumerate(dict.fromkeys(frozen(result.configuration) for result in results))}
        worse: set[Result] = set()
        for key, found in series.items():
            scope, since = {name: dict(key)[name] for name in rule.keys}, "true"
            if (latest := book.latest(rule.name, scope)) and latest.status == "restored":
                since = f"heard > {literal(latest.closed_at)}"
                found = [r for r in self._store.results(f"{within(scope)} AND {since}") if _is_judged(rule, r)]
            breaches = []
            for result in (result for result in current(found) if result.failed):
                others = [other for other in peers[_peer_group(result)] if other not in worse]
                if breach := self._breach(rule, scope, result, _baseline(result, others, ages, book), since):
                    breaches.append(breach)
                    worse.add(result)
            if breaches:
                yield min(breaches, key=lambda breach: breach.time)
            # A new revision on which nothing valid has been run yet shows no recovery.
            elif found and "agent" in scope and all(result.cases for result in current(found)):
                yield Passed(rule, scope, max(result.last_time for result in found))

    def _breach(
        self, rule: EvaluationRule, scope: Scope, result: Result, baseline: Result | None, since: str
    ) -> Breach | None:
        summary = f"{result.failed} of {result.cases} cases failed on {result.name}"
        evidence = {
            "n": result.cases,
            "k": result.failed,
            "since": result.first_time,
            **result.model_dump(include={"configuration", "suite", "suite_revision", "dimension", "failed_cases"}),
            **result.model_dump(include={"attempts", "failed_attempts", "invalid"}),
        }
        if self.policy.blocks(result.dimension):
            time, summary = result.failed_at or result.last_time, f"{summary}, a blocking dimension"
            return Breach(rule, scope, time, summary, evidence, arrived=result.failure_arrived)
        bar = -log(rule.significance)
        if not baseline or log_evidence(result.failed, 0) < bar:
            return None
        lost, gained = self._disagreements(result, baseline, since)
        if log_evidence(lost, gained) < bar:
            return None
        suspects = tuple(key for key in VERSION_KEYS if result.configuration[key] != baseline.configuration[key])
        return Breach(
            rule,
            scope,
            max(result.last_time, baseline.last_time),
            f"{summary}; it lost {lost} and gained {gained} against {describe(baseline.configuration)}",
            {**evidence, "reference": baseline.failed / baseline.cases, "lost": lost, "gained": gained},
            suspects,
            {k: v for k, v in versions_of(baseline.configuration).items() if v != UNKNOWN or k in suspects},
            arrived=result.failure_arrived,
        )


def _is_judged(rule: EvaluationRule, result: Result) -> bool:
    return rule.applies_to(result.configuration) and result.suite in (rule.suites or (result.suite,))


def _peer_group(result: Result) -> tuple[str, ...]:
    return result.configuration["environment"], result.suite, result.suite_revision, result.dimension


def _baseline(result: Result, peers: list[Result], ages: dict[FrozenScope, int], book: Book) -> Result | None:
    """Of the configurations that are trusted more or were evaluated earlier: the most trusted, then the newest."""

    def standing(of: Result) -> tuple[int, int]:
        return RUNG[book.grants.level(of.configuration)], ages[frozen(of.configuration)]

    rung, age = standing(result)
    placed = {standing(peer): peer for peer in peers if peer.cases}
    places = [place for place in placed if place[0] > rung or place[1] < age]
    return placed[max(places)] if places else None
