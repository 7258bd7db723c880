"""A mixture Shiryaev-Roberts e-detector (Shin, Ramdas and Rinaldo, "E-detectors", 2023).

A series holds one wealth for each odds ratio. At each bucket it stakes a little more and bets it all on the rate
being that much above the highest healthy one. While the series is healthy no bet gains on average, so the expected
number of times that mean wealth reaches 1 is at most the sum of the stakes, however often anyone looks.
"""

import numpy as np

from tygel.detect.timeline import Flags, Floats

ODDS_RATIOS = np.array([1.25, 1.5, 2, 3, 5, 9, 17])
SECONDS_PER_YEAR = 31_536_000
# One bucket can supply at most this share of the evidence for an alarm.
CLIP_SHARE = 1 / 4

_BLOCK = 16
_HUGE = 1e150


def stake_for(alarms_per_year: float, seconds: Floats, series: Floats) -> Floats:
    return np.minimum(alarms_per_year * seconds / (SECONDS_PER_YEAR * series), 0.1)


def clip_for(stake: Floats) -> Floats:
    return -np.log(stake) * CLIP_SHARE


def log_likelihood_ratios(n: Floats, k: Floats, healthy_rate: Floats) -> Floats:
    """For buckets of `n` runs, `k` of them bad: a column for each odds ratio."""
    ratios: Floats = k[:, None] * np.log(ODDS_RATIOS) - n[:, None] * np.log1p(healthy_rate[:, None] * (ODDS_RATIOS - 1))
    return ratios


def growth_of(ratios: Floats, dispersion: Floats, clip: Floats) -> Floats:
    return np.exp(np.minimum(ratios / dispersion[:, None], clip[:, None]))


def wealth_after(growth: Floats, stake: Floats, first: Flags, carried: Floats) -> Floats:
    """`wealth = (wealth + stake) * growth` at each bucket. Where `first` is set, a series starts from `carried`."""
    added = growth * stake[:, None]
    added[first] += np.minimum(carried, _HUGE) * growth[first]
    return _solve(np.where(first[:, None], 0, growth), added)


def alarming(wealth: Floats) -> Flags:
    crossed: Flags = wealth @ np.full(len(ODDS_RATIOS), 1 / len(ODDS_RATIOS)) >= 1
    return crossed


def _solve(factor: Floats, added: Floats) -> Floats:
    """`x[i] = factor[i] * x[i-1] + added[i]`, a block at a time so that numpy does the looping."""
    length, width = factor.shape
    blocks = -(-length // _BLOCK)

    def by_step(values: Floats) -> Floats:
        padded = np.zeros((blocks * _BLOCK, width))
        np.minimum(values, _HUGE, out=padded[:length])
        return np.ascontiguousarray(padded.reshape(blocks, _BLOCK, width).swapaxes(0, 1))

    factor, added = by_step(factor), by_step(added)
    for step in range(1, min(length, _BLOCK)):
        np.minimum(added[step] + factor[step] * added[step - 1], _HUGE, out=added[step])
        np.minimum(factor[step] * factor[step - 1], _HUGE, out=factor[step])
    if blocks > 1:
        added[:, 1:] += factor[:, 1:] * np.minimum(_solve(factor[-1], added[-1])[:-1], _HUGE)
    return added.swapaxes(0, 1).reshape(-1, width)[:length]
