"""Bounds on a rate."""

import numpy as np
from scipy.special import betaincinv, betaln, xlog1py, xlogy

from tygel.detect.timeline import Floats

_GRID = np.linspace(0, 1, 10_001)


def upper_bound(bad: Floats, runs: Floats, dispersion: Floats | float, risk: Floats | float) -> Floats:
    """Clopper-Pearson, on as many independent runs as these are worth."""
    good = np.maximum(runs - bad, 1e-9)
    return np.asarray(betaincinv(np.maximum(bad, 0) / dispersion + 1, good / dispersion, 1 - risk), dtype=np.float64)


def confidence_sequence(bad: float, runs: float, risk: float) -> tuple[float, float]:
    """Holds the true rate at every look at once (Robbins' beta-binomial mixture, with Jeffreys' prior)."""
    mixture = betaln(bad + 0.5, runs - bad + 0.5) - betaln(0.5, 0.5)
    plausible = xlogy(bad, _GRID) + xlog1py(runs - bad, -_GRID) > mixture + np.log(risk)
    plausible[round(bad / max(runs, 1e-9) * (len(_GRID) - 1))] = True
    first, last = np.flatnonzero(plausible)[[0, -1]]
    return round(float(_GRID[max(first - 1, 0)]), 4), round(float(_GRID[min(last + 1, len(_GRID) - 1)]), 4)


def surprise(bad: float, expected: float) -> float:
    """The log likelihood ratio for there being more bad runs than expected, or 0 where there are not."""
    expected = max(expected, 0.5)
    return float(xlogy(bad, bad / expected) - (bad - expected)) if bad > expected else 0.0


def innocence(bad: float, expected: float, multiple: float) -> float:
    """The log likelihood ratio for the expected number of bad runs against `multiple` times as many."""
    return float(expected * (multiple - 1) - bad * np.log(multiple))
