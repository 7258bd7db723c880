"""Independent runs whose rate steps up once.

For each base rate, a detector is tuned on seeds of its own to a rate of false alarms. Its false alarms and delays are
then measured on other seeds, the same for all. Every peer runs a short heat at one false alarm in 100,000 runs. The
three quickest families go on, each with its best window, to a longer final at one in a million.

river's detectors cannot be told a limit, so where the limit is known they get four times the history instead.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from benchmarks.detection.kernel import QUICK_TYGEL, TYGEL
from benchmarks.detection.peers import Detector, Stream, oracle
from benchmarks.measure import print_table

CASES = {0.005: (3, 5, 10), 0.02: (2, 3, 5, 10), 0.1: (1.5, 2, 3, 5), 0.3: (1.5, 2)}
BASELINE = 5_000
FINALISTS = 3
# A change that is not found within this many runs counts as found then.
PATIENCE = 10_000
TUNING, QUIET, CHANGED = range(3)


@dataclass(frozen=True)
class Effort:
    runs_per_false_alarm: int
    # How many healthy streams tune a detector at each base rate, and how many changed ones time it in each case.
    tuning: int
    changes: int

    @property
    def watched(self) -> int:
        """The runs of a healthy stream."""
        return self.runs_per_false_alarm // 5


HEAT, FINAL = Effort(100_000, tuning=40, changes=25), Effort(1_000_000, tuning=60, changes=120)


@dataclass(frozen=True)
class Trial:
    detector: Detector
    known_limit: bool
    base: float
    multiples: Sequence[float]
    effort: Effort
    seed: int

    def stream(self, purpose: int, number: int, multiple: float = 1) -> tuple[Stream, int]:
        """With the place of its first changed run."""
        chance = np.random.default_rng([self.seed, purpose, number, round(1000 * self.base)])
        baseline = chance.random(BASELINE) < self.base
        lead, phase = int(chance.integers(1000)), int(chance.integers(3000))
        rates = np.repeat(
            [self.base, self.base * multiple], (lead, PATIENCE) if multiple > 1 else (self.effort.watched, 0)
        )
        watched = chance.random(len(rates)) < rates
        longer = self.known_limit and self.detector.is_rivers
        bad = np.concatenate([chance.random(3 * BASELINE * longer) < self.base, baseline, watched])
        history = len(bad) - len(watched)
        return Stream(bad, history, self.base if self.known_limit else None, phase), history + lead

    def quiet_runs(self, strictness: float, purpose: int, number: int) -> int:
        stream, _ = self.stream(purpose, number)
        [alarm] = self.detector.first_alarms(strictness, stream, stream.history)
        return self.effort.watched if alarm is None else alarm - stream.history

    def delay(self, strictness: float, number: int, multiple: float) -> int:
        stream, onset = self.stream(CHANGED, number, multiple)
        [alarm] = self.detector.first_alarms(strictness, stream, onset)
        return PATIENCE if alarm is None else alarm - onset + 1


@dataclass(frozen=True)
class Result:
    false_alarms: int
    quiet_runs: int
    # The mean for each case.
    delays: np.ndarray

    def __add__(self, other: "Result") -> "Result":
        delays = np.append(self.delays, other.delays)
        return Result(self.false_alarms + other.false_alarms, self.quiet_runs + other.quiet_runs, delays)

    @property
    def rate(self) -> str:
        millions = self.quiet_runs / 1e6
        return f"{self.false_alarms / millions:.1f} ± {max(self.false_alarms, 1) ** 0.5 / millions:.1f}"


def tune(trial: Trial) -> float:
    """A staircase gathers streams near the wanted rate, and a logistic fit to its later steps finds the knob."""
    effort, strictness, steps = trial.effort, 0.5, []
    wanted = 1 - np.exp(-effort.watched / effort.runs_per_false_alarm)
    for number in range(effort.tuning):
        alarmed = trial.quiet_runs(strictness, TUNING, number) < effort.watched
        steps.append((strictness, alarmed))
        # It strides down to the first alarm, or a detector that needs a loose setting would be left too strict.
        step = (alarmed - wanted) * 0.35 / (number + 1) ** 0.6 if any(alarm for _, alarm in steps) else -0.06
        strictness = float(np.clip(strictness + step, 0, 1))
    tried, alarmed = np.array(steps[len(steps) // 5 :]).T

    def misfit(fit: np.ndarray) -> float:
        odds = logit(wanted) + fit[1] * (fit[0] - tried)
        return float(np.sum(np.logaddexp(0, odds) - alarmed * odds))

    return float(minimize(misfit, [tried.mean(), 20], bounds=[(tried.min(), tried.max()), (8, 80)]).x[0])


def measure(trial: Trial) -> Result:
    strictness, effort = tune(trial), trial.effort
    quiet = [trial.quiet_runs(strictness, QUIET, number) for number in range(effort.tuning // 2)]
    delays = [
        np.mean([trial.delay(strictness, n, multiple) for n in range(effort.changes)]) for multiple in trial.multiples
    ]
    return Result(sum(runs < effort.watched for runs in quiet), sum(quiet), np.array(delays))


def race(
    detectors: Sequence[Detector], known_limit: bool, effort: Effort, seed: int, each: Callable
) -> dict[str, Result]:
    """By name, quickest first."""
    trials = [Trial(d, known_limit, base, CASES[base], effort, seed) for d in detectors for base in CASES]
    if known_limit:
        trials += [Trial(oracle(base, base * m), True, base, [m], effort, seed) for base in CASES for m in CASES[base]]
    results: dict[str, Result] = {}
    for trial, result in zip(trials, each(measure, trials), strict=True):
        name = trial.detector.name
        results[name] = results[name] + result if name in results else result
    return dict(sorted(results.items(), key=lambda item: item[1].delays.mean()))


def run(peers: Sequence[Detector], seed: int, each: Callable = map) -> None:
    by_name = {peer.name: peer for peer in peers}
    for known_limit, ours in ((True, [TYGEL]), (False, [TYGEL, QUICK_TYGEL])):
        heat = race([*ours, *peers], known_limit, HEAT, seed, each)
        families = {by_name[name].family: by_name[name] for name in reversed(heat) if name in by_name}
        best = [peer for name in heat if (peer := by_name.get(name)) in families.values()]
        report({n: r for n, r in heat.items() if n not in by_name or by_name[n] in best}, known_limit, HEAT)
        final = race([*ours, *best[:FINALISTS]], known_limit, FINAL, seed, each)
        report(final, known_limit, FINAL)
        cases = [f"{base:.1%} ×{multiple}" for base in CASES for multiple in CASES[base]]
        rows = ([case, *(f"{r.delays[at]:,.0f}" for r in final.values())] for at, case in enumerate(cases))
        print_table(["Case", *final], rows)


def report(results: dict[str, Result], known_limit: bool, effort: Effort) -> None:
    reference = "a known limit" if known_limit else f"a baseline of {BASELINE:,} runs"
    print(f"### Independent runs, {reference}, one false alarm in {effort.runs_per_false_alarm:,} runs\n")
    ours = results[TYGEL.name].delays.mean()
    print_table(
        ["Detector", "Mean delay, runs", "Tygel's delay to it", "Measured false alarms per million runs"],
        ([name, f"{r.delays.mean():,.0f}", f"{ours / r.delays.mean():.2f}×", r.rate] for name, r in results.items()),
    )
