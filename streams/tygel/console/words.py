"""How figures, times and names read on a page. Each function is a template filter."""

from datetime import UTC, datetime, timedelta

from tygel.clock import wall_clock

_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 or value == int(value) else f"{value:.3g}"


def percent(share: float) -> str:
    """Never rounds something down to nothing, nor up to everything."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def label(name: str) -> str:
    """For the product's own names, such as a level's. Never for what a sender chose."""
    return name.replace("_", " ")


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def span(length: timedelta) -> str:
    seconds = abs(length.total_seconds())
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("s", 1))
    return f"{seconds // size:,.0f} {unit}"


def ago(time: datetime) -> str:
    age = wall_clock() - time
    if abs(age) < timedelta(seconds=5):
        return "just now"
    return f"{span(age)} ago" if age > timedelta() else f"in {span(age)}"


FILTERS = {word.__name__: word for word in (number, percent, counted, label, moment, span, ago)}
