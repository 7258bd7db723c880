"""How figures, times and names read on a page."""

from datetime import UTC, datetime, timedelta

from pydantic import AwareDatetime, TypeAdapter

from tygel.autonomy.scope import short_name
from tygel.clock import wall_clock
from tygel.figures import counted, percent
from tygel.store.metrics import METRICS

_TIME = TypeAdapter[datetime](AwareDatetime)
_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.3g}"


def signed(value: float) -> str:
    return f"{'−' if value < 0 else '+' if value else ''}{number(abs(value))}"


def label(name: str) -> str:
    """For the product's own names, such as a level's. Never for what a sender chose."""
    return name.replace("_", " ")


def short(key: str) -> str:
    return label(short_name(key))


def runs_that(metric: str) -> str:
    return "Attacks that succeeded" if metric == "attack_success" else f"Runs that {METRICS[metric].phrase}"


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}."


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def timestamp(text: str) -> str:
    """Evidence holds its times as text."""
    try:
        return moment(_TIME.validate_strings(text, strict=True)) if "T" in text else text
    except (ValueError, OverflowError):
        return text


def span(length: timedelta) -> str:
    seconds = abs(length.total_seconds())
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("s", 1))
    return f"{seconds // size:,.0f} {unit}"


def ago(time: datetime) -> str:
    age = wall_clock() - time
    if abs(age) < timedelta(seconds=5):
        return "just now"
    return f"{span(age)} ago" if age > timedelta() else f"in {span(age)}"


def visible(value: object) -> object:
    """Spells out characters that hide or reorder text, so that one name cannot pose as another."""
    if type(value) is not str or value.isprintable():
        return value
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in value)


FILTERS = {
    word.__name__: word
    for word in (number, signed, percent, counted, label, short, sentence, moment, timestamp, span, ago)
}
