"""The detectors that Tygel is compared with. river's are the library's own; the others are re-implementations.

Each has one knob that trades false alarms for delay. Those with a window come in several sizes, and all look at
every run and only for a rise, which is more than their usual settings do.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np


@dataclass(frozen=True)
class Stream:
    """Runs in the order in which they became known. The first `history` are healthy, and no alarm in them counts."""

    bad: np.ndarray
    history: int
    limit: float | None = None
    # Where in their cycle the detectors that restart are, so that none knows when the change comes.
    phase: int = 0

    @property
    def reference(self) -> float:
        return self.limit or max(self.bad[: self.history].sum(), 0.5) / self.history


@dataclass(frozen=True)
class Detector:
    name: str
    # Gives the places of the runs at which it alarms, in order.
    alarms: Callable[[float, Stream], Iterable[int]]
    loosest: float
    strictest: float

    @property
    def family(self) -> str:
        return self.name.partition(",")[0]

    @property
    def is_rivers(self) -> bool:
        return self.name.startswith("river")

    def knob(self, strictness: float) -> float:
        return self.loosest * (self.strictest / self.loosest) ** strictness

    def first_alarms(self, strictness: float, stream: Stream, *starts: int) -> list[int | None]:
        """The first at or after each of these places."""
        alarms = self.alarms(self.knob(strictness), stream)
        if isinstance(alarms, np.ndarray):
            return [next(iter(alarms[alarms >= start][:1].tolist()), None) for start in starts]
        found: list[int | None] = []
        for place in alarms:
            found += [place for start in starts[len(found) :] if place >= start]
            if len(found) == len(starts):
                break
        return found + [None] * (len(starts) - len(found))


def _window_rate(bad: np.ndarray, window: int) -> np.ndarray:
    through = np.cumsum(bad)
    return (through - np.concatenate([np.zeros(window), through])[: len(bad)]) / window


def threshold(window: int, excess: float, stream: Stream) -> np.ndarray:
    return np.flatnonzero(_window_rate(stream.bad, window) > (1 + excess) * stream.reference)


def burn_rate(window: int, excess: float, stream: Stream) -> np.ndarray:
    """The SRE workbook's two pages: windows 6 to 1, burn rates 6 to 14.4, each confirmed by a twelfth of its window."""

    def burns(long: int, rate: float) -> np.ndarray:
        return np.minimum(_window_rate(stream.bad, long), _window_rate(stream.bad, max(1, long // 12))) > rate

    slow, fast = ((1 + excess * speed) * stream.reference for speed in (1, 14.4 / 6))
    return np.flatnonzero(burns(window, slow) | burns(window // 6, fast))


def z_test(window: int, z: float, stream: Stream) -> np.ndarray:
    """Evidently's pooled test of two proportions, on a sliding window. A known limit is a reference with no error."""
    size, rate = 1e12 if stream.limit else stream.history, _window_rate(stream.bad, window)
    pooled = (stream.reference * size + rate * window) / (size + window)
    return np.flatnonzero(rate - stream.reference > z * np.sqrt(pooled * (1 - pooled) * (1 / size + 1 / window)))


def sequential_test(period: int, ratio: float, stream: Stream) -> np.ndarray:
    """The normal-mixture SPRT of two samples. Left to run it would grow numb, so it starts over every `period` runs."""
    through, place = np.append(0, np.cumsum(stream.bad)), np.arange(1, len(stream.bad) + 1)
    start = np.maximum(place - 1 - (place - 1 + stream.phase) % period, 0)
    n, size, usual = place - start, 1e12 if stream.limit else stream.history, stream.reference
    rate = (through[place] - through[start]) / n
    mean = (rate + usual) / 2
    variance, prior = mean * (1 - mean) * (1 / n + 1 / size), usual**2
    evidence = (np.log(variance / (variance + prior)) + (rate - usual) ** 2 * prior / variance / (variance + prior)) / 2
    return np.flatnonzero((evidence > np.log(ratio)) & (rate > usual))


def oracle_cusum(before: float, after: float, ratio: float, stream: Stream) -> np.ndarray:
    """Knows both rates, so nothing can be much quicker."""
    total = np.cumsum(np.where(stream.bad, np.log(after / before), np.log((1 - after) / (1 - before))))
    total = total[stream.history :] - total[stream.history - 1]
    return stream.history + np.flatnonzero(total - np.minimum(0, np.minimum.accumulate(total)) > np.log(ratio))


def oracle(before: float, after: float) -> Detector:
    return Detector("oracle CUSUM", partial(oracle_cusum, before, after), 5, 1e8)


def _river(name: str, setting: str, fixed: dict, knob: float, stream: Stream) -> Iterator[int]:
    from river import drift

    detector = (getattr(drift, name, None) or getattr(drift.binary, name))(**fixed, **{setting: knob})
    for place, bad in enumerate(stream.bad.astype(int).tolist()):
        # FHDDM looks for a fall in the share of ones.
        detector.update(1 - bad if name == "FHDDM" else bad)
        if detector.drift_detected:
            yield place


def river(label: str, setting: str, loosest: float, strictest: float, **fixed) -> Detector:
    return Detector(f"river {label}", partial(_river, label.partition(",")[0], setting, fixed), loosest, strictest)


PEERS = [
    river("ADWIN", "delta", 3, 1e-14, clock=16),
    river("DDM", "drift_threshold", 1, 12, warm_start=2000),
    river("PageHinkley", "threshold", 3, 300, mode="up"),
    river("FHDDM", "confidence_level", 0.95, 1e-14, sliding_window_size=300),
    *(Detector(f"Evidently's z-test, {w} runs", partial(z_test, w), 1.5, 16) for w in (100, 300, 1000)),
    *(Detector(f"sequential test, {w} runs", partial(sequential_test, w), 2, 1e12) for w in (1000, 3000)),
    *(Detector(f"threshold, {w} runs", partial(threshold, w), 0.05, 20) for w in (100, 300, 1000)),
    *(Detector(f"burn rate, {w} runs", partial(burn_rate, w), 0.05, 20) for w in (300, 900, 2400)),
]
# Up to ten times as costly to run.
MORE_PEERS = [
    river("EDDM", "beta", 0.94, 0.2),
    river("HDDMA", "drift_confidence", 0.9, 1e-14, warning_confidence=0.95),
    river("HDDMW", "drift_confidence", 0.9, 1e-14, warning_confidence=0.95, lambda_val=0.01),
]
