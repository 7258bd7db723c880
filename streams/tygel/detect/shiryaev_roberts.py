"""A mixture Shiryaev-Roberts e-detector (Shin, Ramdas and Rinaldo, "E-detectors", 2023).

A series holds one wealth for each odds ratio. At each bucket it stakes a little more and bets it all on the rate
being that much above the highest healthy one. While the series is healthy no bet gains on average, so the expected
number of times that mean wealth reaches 1 is at most the sum of the stakes, however often anyone looks.
"""

from dataclasses import dataclass

import numpy as np

from tygel.detect.timeline import HUGE, Flags, Floats, Memory, Timeline, solve

# How the budget is shared among the odds ratios. Too small a share costs the most runs where the change is small.
SHARES = {1.25: 0.12, 1.5: 0.25, 2: 0.27, 3: 0.19, 5: 0.1, 9: 0.045, 17: 0.025}
ANY_CHANGE = np.array(list(SHARES))
# These bets lose on a rate that is less than about twice the healthy one.
LARGE_CHANGE = ANY_CHANGE[ANY_CHANGE >= 3]
SECONDS_PER_YEAR = 31_536_000
# One bucket can supply at most this share of the evidence for an alarm.
CLIP_SHARE = 1 / 4
# A bet gets all of that from this odds ratio up, or where a healthy bucket has this many bad runs.
FULL_CLIP_ODDS, FULL_CLIP_BAD_RUNS = 3, 10
# An idle series saves up its stakes for at most this long.
LONGEST_GAP = 3600


@dataclass(frozen=True)
class Tallies:
    """For each bucket: `k` bad runs of `n`, the highest healthy rate, and what would make them worth less."""

    n: Floats
    k: Floats
    healthy: Floats
    dispersion: Floats
    # As how many buckets it counts when its evidence is clipped.
    clips: Floats


def log_likelihood_ratios(n: Floats, k: Floats, healthy: Floats, odds: Floats) -> Floats:
    """A column for each odds ratio."""
    # numpy is quickest with the long side innermost.
    ratios: Floats = np.log1p(np.outer(odds - 1, healthy))
    ratios *= -n
    ratios += np.outer(np.log(odds), k)
    return ratios.T


def stakes_of(series: Timeline, alarms_per_year: float, width: float, memory: Memory) -> tuple[Floats, Floats]:
    """The budget, spread over time and the series seen so far: one bucket's worth, and what is due at each point."""
    unit = np.minimum(alarms_per_year * width / (SECONDS_PER_YEAR * series.census(memory)), 0.1)
    gap = series.time - series.previous(series.time.astype(np.float64), memory, "last bucket", fill=np.nan)
    return unit, stake_after(unit, np.where(np.isnan(gap), width, gap), width)


def stake_after(unit_stake: Floats, gap: Floats, width: float) -> Floats:
    stake: Floats = unit_stake * np.minimum(gap, max(LONGEST_GAP, width)) / width
    return stake


def growth_of(tallies: Tallies, unit_stake: Floats, odds: Floats) -> Floats:
    """Where bad runs are few, a bet on a small change is slow to lose what a burst gave it, so its clip is tighter."""
    growth = log_likelihood_ratios(tallies.n, tallies.k, tallies.healthy, odds)
    growth /= tallies.dispersion[:, None]
    clip = -np.log(unit_stake) * CLIP_SHARE * tallies.clips
    share = np.add.outer(odds / FULL_CLIP_ODDS, tallies.n * tallies.healthy / (FULL_CLIP_BAD_RUNS * tallies.dispersion))
    np.minimum(growth, (np.minimum(share, 1, out=share) * clip).T, out=growth)
    return np.exp(growth, out=growth)


def wealth_after(growth: Floats, stake: Floats, first: Flags, carried: Floats) -> Floats:
    """`wealth = (wealth + stake) * growth` at each bucket. Where `first` is set, a series starts from `carried`."""
    opening = np.minimum(carried, HUGE)
    if first.all():
        opening += stake[:, None]
        return np.multiply(opening, growth, out=opening)
    added = growth * stake[:, None]
    added[first] += opening * growth[first]
    return solve(np.where(first[:, None], 0, growth), added)


def mean_of(wealth: Floats, odds: Floats) -> Floats:
    """A series alarms when this reaches 1."""
    shares = np.array([SHARES[ratio] for ratio in odds.tolist()])
    mean: Floats = wealth @ (shares / shares.sum())
    return mean
