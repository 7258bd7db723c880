"""Untidy traffic, with Tygel as a user gets it: a whole replay under its two default rules on failures.

Each agent has half a day of history, ten healthy hours in which an alarm is false, and then four hours in which
its failure rate is three or five times as high. A change that is missed counts as four hours.

Tuning uses other seeds, and half the kinds of traffic. There every detector is made as quick as it can be with no
false alarm; Tygel's knob is `false_alarms_per_year`. Each peer is also made as quiet as it can be while as quick as
Tygel. Peers see runs as they finish, and one that is still wrongly alarming at the onset gets the credit for an
instant detection.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from benchmarks.detection.peers import Detector, Stream
from benchmarks.detection.traffic import HISTORY, HOUR, KINDS, START, TUNING_KINDS, Kind, Traffic, simulate
from benchmarks.measure import print_table
from tygel.intake.files import Piece
from tygel.policy.load import load_policy
from tygel.replay import replay, scratch_database

ONSET, PATIENCE = HISTORY + 10 * HOUR, 4 * HOUR
BASES, MULTIPLES = (0.02, 0.03, 0.05), (3, 5)
RULES = ("failures-jumped", "failure-drift")
# This traffic takes far stricter settings than independent runs do.
STRICTEST, HALVINGS = 4.0, 7


@dataclass(frozen=True)
class Agent:
    kind: Kind
    seed: int

    @property
    def name(self) -> str:
        return f"{self.kind.__name__}-{self.seed}"

    @property
    def multiple(self) -> float:
        return MULTIPLES[self.seed % len(MULTIPLES)]

    @property
    def onset(self) -> float:
        return ONSET + 97 * self.seed % 300

    def traffic(self) -> Traffic:
        turn = HISTORY + 2711 * self.seed % (6 * HOUR)
        return simulate(self.kind, self.seed, BASES[self.seed % len(BASES)], turn, self.onset + PATIENCE)


@dataclass(frozen=True)
class Score:
    """For each agent. A delay is in minutes, and NaN where a false alarm came first."""

    false_alarms: np.ndarray
    delays: np.ndarray

    @property
    def delay(self) -> float:
        return float(np.nanmean(self.delays))


def agents(kinds: Sequence[Kind], seed: int, each: int) -> list[Agent]:
    return [Agent(kind, seed + number) for kind in kinds for number in range(each)]


def score_tygel(fleet: Sequence[Agent], alarms_per_year: float) -> Score:
    """The other default rules stay in the policy, matching no agent, so that these get their usual budget."""
    policy = load_policy(None)
    unmatched = {"match": {"agent": ("nobody",)}}
    rules = tuple(rule if rule.name in RULES else rule.model_copy(update=unmatched) for rule in policy.rules)
    batches = (agent.traffic().lines(agent.name, agent.onset, agent.multiple) for agent in fleet)
    pieces = (Piece("simulated", lines, range(len(lines))) for lines in batches)
    policy = policy.model_copy(update={"rules": rules, "false_alarms_per_year": alarms_per_year})
    with scratch_database() as database:
        triggers = replay(pieces, policy, database).triggers
    start = START.astype(int) / 1000
    times = {t.scope["agent"]: t.time.timestamp() - start for t in reversed(triggers) if t.rule in RULES}
    delays = np.array([min(PATIENCE, times.get(agent.name, np.inf) - agent.onset) / 60 for agent in fleet])
    return Score(delays < 0, np.where(delays < 0, np.nan, delays))


@cache
def _as_they_finish(agent: Agent) -> tuple[Stream, np.ndarray]:
    bad, end = agent.traffic().outcomes(agent.onset, agent.multiple)
    order = np.argsort(end)
    return Stream(bad[order], int(np.sum(end < HISTORY)), phase=613 * agent.seed % 3000), end[order]


def score_peer(peer: Detector, strictness: float, fleet: Sequence[Agent]) -> Score:
    false_alarms, delays = [], []
    for agent in fleet:
        stream, ends = _as_they_finish(agent)
        changed = int(np.searchsorted(ends, agent.onset))
        first, found = peer.first_alarms(strictness, stream, stream.history, changed)
        false_alarms.append(first is not None and first < changed)
        delays.append((PATIENCE if found is None else min(PATIENCE, ends[found] - agent.onset)) / 60)
    return Score(np.array(false_alarms), np.array(delays))


def _edge(is_strict_enough: Callable[[float], bool], halvings: int = HALVINGS) -> tuple[float, float]:
    loose, strict = 0.0, STRICTEST
    for _ in range(halvings):
        middle = (loose + strict) / 2
        loose, strict = (loose, middle) if is_strict_enough(middle) else (middle, strict)
    return loose, strict


def contest(tuning: Sequence[Agent], fleet: Sequence[Agent], our_delay: float, peer: Detector) -> tuple[Score, Score]:
    """The peer's scores when tuned to no false alarm, and to Tygel's delay."""
    tried = cache(partial(score_peer, peer, fleet=tuning))
    _, as_quiet = _edge(lambda strictness: not tried(strictness).false_alarms.any())
    as_quick, _ = _edge(lambda strictness: tried(strictness).delay > our_delay)
    return score_peer(peer, as_quiet, fleet), score_peer(peer, as_quick, fleet)


def run(peers: Sequence[Detector], seed: int, each: Callable = map, per_kind: int = 6) -> None:
    tuning, fleet = agents(TUNING_KINDS, 1000 * seed + 500, 6), agents(KINDS, 1000 * seed, per_kind)
    tried = cache(lambda strictness: score_tygel(tuning, _budget(strictness, tuning)))
    _, strictness = _edge(lambda strictness: not tried(strictness).false_alarms.any(), halvings=3)
    contests = each(partial(contest, tuning, fleet, tried(strictness).delay), peers)
    ours, default = score_tygel(fleet, _budget(strictness, fleet)), score_tygel(fleet, 1)
    report(fleet, ours, default, dict(zip(peers, contests, strict=True)))


def _budget(strictness: float, fleet: Sequence[Agent]) -> float:
    return len(fleet) * 10 ** (5 - 1.5 * strictness)


def report(fleet: Sequence[Agent], ours: Score, default: Score, scores: dict[Detector, tuple[Score, Score]]) -> None:
    ranked = sorted(scores, key=lambda peer: scores[peer][0].delay)
    quietest = sorted(scores, key=lambda peer: scores[peer][1].false_alarms.sum())

    def cells(score: Score, among: np.ndarray | slice = slice(None)) -> list[str]:
        return [f"{np.nanmean(score.delays[among]):.0f}", str(score.false_alarms[among].sum())]

    def best(family: str, order: Sequence[Detector], tuning: int) -> Score:
        return scores[next(peer for peer in order if peer.family == family)][tuning]

    print(f"### Untidy traffic, {len(fleet)} agents\n")
    print_table(
        ["Detector", "Tuned as quiet: delay, min", "False alarms", "Tuned as quick: delay, min", "False alarms"],
        [
            ["Tygel", *cells(ours), *cells(ours)],
            ["Tygel at its default of one false alarm a year", *cells(default), "", ""],
            *(
                [family, *cells(best(family, ranked, 0)), *cells(best(family, quietest, 1))]
                for family in dict.fromkeys(peer.family for peer in ranked)
            ),
        ],
    )
    shown = (ours, scores[ranked[0]][0], scores[quietest[0]][1])
    print(
        f"Tygel's delay is {ours.delay / shown[1].delay:.2f}× the quickest peer's, and as quick it has "
        f"{ours.false_alarms.sum()} false alarms to the quietest peer's {shown[2].false_alarms.sum()}.\n"
    )
    names = ("Tygel", f"{ranked[0].name}, as quiet", f"{quietest[0].name}, as quick")
    print_table(
        ["Traffic", *(header for name in names for header in (f"{name}: delay", "False alarms"))],
        (
            [
                kind.__name__.replace("_", " ") + ("" if kind in TUNING_KINDS else " (not tuned on)"),
                *(cell for score in shown for cell in cells(score, np.array([a.kind == kind for a in fleet]))),
            ]
            for kind in KINDS
        ),
    )
