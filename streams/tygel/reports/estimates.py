"""Figures with their 95% intervals."""

from math import hypot, sqrt

from pydantic import BaseModel

Z = 1.959964


class Estimate(BaseModel, frozen=True):
    value: float
    low: float
    high: float

    def minus(self, other: "Estimate") -> "Estimate":
        """Newcombe's interval for the difference of two independent estimates."""
        value = self.value - other.value
        return Estimate(
            value=value,
            low=value - hypot(self.value - self.low, other.high - other.value),
            high=value + hypot(self.high - self.value, other.value - other.low),
        )


def share(k: int, n: int, z: float = Z) -> Estimate | None:
    """With Wilson's interval."""
    if not n:
        return None
    middle, half = (k + z**2 / 2) / (n + z**2), z * sqrt(k * (n - k) / n + z**2 / 4) / (n + z**2)
    return Estimate(value=k / n, low=max(0, middle - half), high=min(1, middle + half))


def mean(total: float, squares: float, n: int) -> Estimate | None:
    if n < 2:
        return None
    value = total / n
    half = Z * sqrt(max(0, squares / n - value**2) / (n - 1))
    return Estimate(value=value, low=max(0, value - half), high=value + half)
