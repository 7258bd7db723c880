"""Turns other spellings of a time into RFC 3339, without guessing."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser, tz

from tygel.clock import EPOCH
from tygel.intake.files.reading import Ambiguous, Reading

LONGEST = 100
_NUMBER = re.compile(r"\d+([.,]\d+)?(e\+?\d+)?", re.IGNORECASE)
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d|\d{8}T")
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])\d{1,2}([./-]) ?\d{1,2}\1 ?(\d{4}|\d\d)(?!\d)")
_PAST_THE_HOUR = re.compile(r"(?<=\d):(\d\d):(\d\d)(?:[.,](\d+))?(?![\d:])")
# dateutil reads UTC+1 as POSIX does, an hour behind. People mean an hour ahead.
_NAME_BEFORE_OFFSET = re.compile(r"(UTC|GMT) ?(?=[+-]\d)")
_RESPELLINGS = (
    # Java, JavaScript and Go name the zone after its offset.
    (re.compile(r"([+-]\d\d:?\d\d|Z) ?(\[.*\]|\(.*\)|[A-Z]{3,5})$"), r"\1"),
    # Kibana, and web servers' logs.
    (re.compile(r"(?<=\d{4})( @ |(?<=/\d{4}):)"), " "),
    # Points between hours, minutes and seconds.
    (re.compile(r"(?<=\d[ T])(\d\d?)\.(\d\d)\.(\d\d)(?!\d)"), r"\1:\2:\3"),
)
# As Trino and Athena write it.
_NAMED_ZONE = re.compile(r"(?<=\d) ([A-Z][a-z]+(?:/[A-Z][\w-]+){1,2})$")
_ABBREVIATION = re.compile(r":\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm])? ([A-Z]{2,4}T|MSK)\b")
# From 2001 to 2100, so that the size of a number tells its unit.
_UNIX_SECONDS = (1e9, 4.1e9)
_SPREADSHEET_DAYS = (36_892, 73_050)
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
# A part that the text leaves out is taken from these, and so differs between them.
_FILLERS = (datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-03"))


def standard_time(text: str, reading: Reading) -> str:
    """Returns the text as it is if it is no time. Raises `Ambiguous`."""
    if len(text) > LONGEST:
        return text
    plain, zone = text, reading.timezone
    for spelling, usual in _RESPELLINGS:
        plain = spelling.sub(usual, plain)
    try:
        if named := _NAMED_ZONE.search(plain):
            plain, zone = plain[: named.start()], ZoneInfo(named[1])
        time = _parsed(plain, reading)
        return _with_zone(time, zone, plain).astimezone(UTC).isoformat() if time else text
    except (ValueError, ArithmeticError, ZoneInfoNotFoundError, OSError):
        return text


def _parsed(text: str, reading: Reading) -> datetime | None:
    if _NUMBER.fullmatch(text):
        return _from_number(float(text.replace(",", ".")))
    if _ISO_DAY.match(text):
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    day_first = False
    if written := _DAY_AND_MONTH.search(text):
        # Nobody puts the month first in a date with dots.
        if not (order := reading.date_order or ("dmy" if written[1] == "." else None)):
            raise Ambiguous("the day or the month could come first; say which with --date-order dmy or mdy")
        day_first = order == "dmy"
        # dateutil would quietly swap the two.
        if int(re.split(r"\D+", written[0])[day_first]) > 12:
            return None
    if not (clock := _PAST_THE_HOUR.search(text)):
        return _in_words(text, day_first)
    hour = _in_words(f"{text[: clock.start()]}:00:00{text[clock.end() :]}", day_first)
    microsecond = int((clock[3] or "")[:6].ljust(6, "0"))
    return hour and hour.replace(minute=int(clock[1]), second=int(clock[2]), microsecond=microsecond)


@lru_cache(4096)
def _in_words(text: str, day_first: bool) -> datetime | None:
    """This is slow, so it is asked once for each hour."""
    text = _NAME_BEFORE_OFFSET.sub("", text)
    first, second = (parser.parse(text, default=filler, dayfirst=day_first, tzinfos=_zone) for filler in _FILLERS)
    return first if first == second else None


def _from_number(number: float) -> datetime | None:
    if _SPREADSHEET_DAYS[0] <= number <= _SPREADSHEET_DAYS[1]:
        return _SPREADSHEET_EPOCH + timedelta(milliseconds=round(number * 86_400_000))
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= number / per_second <= _UNIX_SECONDS[1]:
            return EPOCH + timedelta(seconds=number / per_second)
    return None


def _zone(name: str | None, offset: int | None) -> int | None:
    """An abbreviation such as CST names several zones, so it counts as none."""
    return offset


def _with_zone(time: datetime, zone: tzinfo | None, text: str) -> datetime:
    if time.tzinfo:
        return time
    if not zone:
        raise Ambiguous("has no offset from UTC; give its zone with --timezone, such as UTC or Europe/Stockholm")
    written = _ABBREVIATION.search(text)
    if written and isinstance(zone, ZoneInfo) and written[1] != zone.tzname(time):
        raise Ambiguous("names another zone than --timezone does; give that zone, or its offset")
    if tz.datetime_ambiguous(time, zone):
        raise Ambiguous("came twice, as the clocks went back; give --timezone as an offset, such as +01:00")
    return time.replace(tzinfo=zone)
