"""Reads one value as people and spreadsheets write it. What cannot be read is left for the validator to reject."""

import ast
import re
from contextlib import suppress
from functools import cache

from tygel.events.schema import field_kinds, fields_of
from tygel.events.types import EVENT_TYPES
from tygel.intake.files.reading import Ambiguous, DecimalMark, Reading, squeezed
from tygel.intake.files.times import standard_time

NULL_TEXTS = ("", "NULL", "\\N")
_NULL_WORDS = {"null", "none", "na", "n/a", "#n/a", "-"}
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "sant", "ja"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "falskt", "nej"), False),
}
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NUMBERS = {
    mark: re.compile(rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group}\s'’]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?")  # noqa: RUF001
    for mark, group in ((".", ","), (",", "."))
}


def value_of(field: str, text: str, reading: Reading) -> object:
    """None means left out. Raises `Ambiguous`."""
    text = text.strip()
    text = reading.values.get(field, {}).get(text.lower(), text)
    kind = field_kinds()[field]
    if text in NULL_TEXTS or ((kind != "text" or choices_of(field)) and text.lower() in _NULL_WORDS):
        return None
    try:
        match kind:
            case "text":
                return choices_of(field).get(squeezed(text), text)
            case "flag":
                return _FLAGS.get(text.lower(), text)
            case "number":
                return _number(text, reading.decimal)
            case "time":
                return standard_time(text, reading)
            case "list":
                return _items(text)
    except Ambiguous as cause:
        raise Ambiguous(f"{field}: {cause}") from None


@cache
def choices_of(field: str) -> dict[str, str]:
    """The values that the field takes in any type of event, by their squeezed spelling."""
    specs = [fields[field] for fields in map(fields_of, EVENT_TYPES) if field in fields]
    choices = EVENT_TYPES if field == "type" else [choice for spec in specs for choice in spec.choices]
    return {squeezed(choice): choice for choice in choices}


def _number(text: str, decimal: DecimalMark | None) -> float | str:
    digits = text.strip("$ \xa0")
    if not decimal and _EITHER_WAY.fullmatch(digits):
        raise Ambiguous("its mark could stand for decimals or for thousands; say which with --decimal . or --decimal ,")
    for mark in decimal or _NUMBERS:
        if _NUMBERS[mark].fullmatch(digits):
            with suppress(ValueError):
                return float(re.sub(rf"[^\deE{mark}+-]", "", digits).replace(mark, "."))
    return text


def _items(text: str) -> object:
    """A list as JSON, Python, ClickHouse or PostgreSQL prints it, or just its items."""
    if re.match(r"\[\s*['\"]", text):
        try:
            items = ast.literal_eval(text)
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return {}
        return items if all(isinstance(item, str) for item in items) else {}
    return [item.strip(' "') for item in re.split(r"[,;|]", text.strip("[]{}")) if item.strip()]
