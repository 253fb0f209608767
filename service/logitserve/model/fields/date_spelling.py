"""How people write dates and times."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Literal, TypeAlias

from logitserve.errors import BadValue
from logitserve.model.fields.spelling import MISSING_QUANTITY, Ambiguous, fold

DateOrder: TypeAlias = Literal["dmy", "mdy"]

EPOCH = datetime(1970, 1, 1)
SECOND = timedelta(seconds=1)
DAY = 86_400
LONGEST_DATE = 96
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
MONTH_NUMBERS = {
    name.lower()[:length]: number
    for number, name in enumerate(MONTHS, 1)
    for length in (3, 4, len(name))
}
EXPECTED = "expected a date, such as 2024-01-31 or 2024-01-31T14:30:00"

ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}[0-9:.+Z-]*)?")
# A spreadsheet's count of days. It is read where a date is expected, but never suggests one.
SERIAL = re.compile(r"[1-6][0-9]{4}(?:\.[0-9]+)?")
SERIAL_EPOCH = (datetime(1899, 12, 30) - EPOCH) // SECOND
CLOCK = (
    r"(?:(?:t|:|,? |,? at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
DAY_OF_MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
YEAR = r"(?P<year>(?:19|20)\d\d)"
MONTH_NAME = r"(?P<month>[a-z]{3,9})"
LAYOUTS = [
    re.compile(WEEKDAY + layout)
    for layout in (
        r"(?P<year>\d{4})[-/._年](?P<month>\d\d?)[-/._月](?P<day>\d\d?)日?" + CLOCK,
        r"(?P<first>\d\d?)[-/.](?P<next>\d\d?)[-/.](?P<year>\d{4}|(?<=/)\d\d)" + CLOCK,
        # With a short year and no slashes, only 01.02.10 will do: 1.2.10 is more often a version.
        r"(?P<first>\d\d)(?P<mark>[-.])(?P<next>\d\d)(?P=mark)(?P<year>\d\d)" + CLOCK,
        rf"{DAY_OF_MONTH}[-/ ]?{MONTH_NAME}[-/ .,]{{0,2}}(?P<year>\d{{4}}|\d\d){CLOCK}",
        rf"{MONTH_NAME}\.?[-/ ]{DAY_OF_MONTH},?[-/ ](?P<year>\d{{4}}){CLOCK}",
        rf"{MONTH_NAME}\.? {DAY_OF_MONTH}{CLOCK} {YEAR}",
        rf"{DAY_OF_MONTH} {MONTH_NAME}{CLOCK} {YEAR}",
        rf"{YEAR}[-/ ]{MONTH_NAME}[-/ ]{DAY_OF_MONTH}{CLOCK}",
        rf"{YEAR}(?P<month>\d\d)(?P<day>\d\d){CLOCK}",
        rf"{YEAR}(?P<month>\d\d)(?P<day>\d\d)[t _-]?"
        r"(?P<hour>\d\d)(?P<minute>\d\d)?(?P<second>\d\d)?",
        # A month or a quarter is read as its first day.
        rf"{YEAR}(?:[-/年m]|(?=\d\d))(?P<month>\d\d?)月?",
        rf"(?P<month>\d\d?)[-/]{YEAR}",
        rf"{MONTH_NAME}[-/ .,]{{0,2}}{YEAR}",
        r"(?P<month>[a-z]{3})-(?P<year>\d\d)",  # As a spreadsheet has it. A day would come first.
        rf"{YEAR}[-/ ]?{MONTH_NAME}",
        rf"{YEAR}[-/ ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[-/ ]?{YEAR}",
    )
]
OFFSET = r"[-+]\d\d?(?::?\d\d)?"
# Its groups are what stands before and after the zone. Arrow's kernels use it too.
ZONE = re.compile(
    r"(\d[Tt, :]+\d\d?(?::?\d\d)*(?:[.,]\d+)?(?: ?[AaPp][Mm])?) ?"
    rf"(?:(?:[Zz]|utc|gmt|[A-Z]{{3,5}})(?: ?{OFFSET})?|{OFFSET}(?: [A-Z]{{3,5}})?)"
    r"(?: ?[\[(].*[\])])?( \d{4}|)\s*$"
)


def without_zone(text: str) -> str:
    """The time on the clock."""
    found = ZONE.search(text) if len("2024-01-31") < len(text) <= LONGEST_DATE else None
    return text[: found.end(1)] + found[2] if found else text


def seconds_of(moment: date) -> int:
    """Whole seconds since 1970. A time that has a zone is taken in UTC, any other as written."""
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return (moment - (EPOCH.replace(tzinfo=UTC) if moment.tzinfo else EPOCH)) // SECOND


def date_readings(text: str) -> tuple[int | None, int | None]:
    """The seconds that the text spells with the day first, and with the month first."""
    try:
        if ISO.fullmatch(text):
            seconds = seconds_of(datetime.fromisoformat(text))
            return seconds, seconds
    except ValueError:
        return None, None
    folded = fold(text) if len(text) <= LONGEST_DATE else ""
    for layout in LAYOUTS:
        if found := layout.fullmatch(folded):
            parts = found.groupdict()
            if "first" in parts:
                first, second = int(parts["first"]), int(parts["next"])
                return _seconds(parts, second, first), _seconds(parts, first, second)
            month = parts.get("month") or str(3 * int(parts["quarter"]) - 2)
            number = int(month) if month.isdecimal() else MONTH_NUMBERS.get(month, 0)
            return (_seconds(parts, number, int(parts.get("day", 1))),) * 2
    return None, None


def is_date(text: str) -> bool:
    """Digits alone, as in 20240131, are read where a date is expected but never suggest one."""
    return not text.strip().isdecimal() and date_readings(without_zone(text)) != (None, None)


def parse_date(text: str, order: DateOrder | None) -> int | None:
    """None for a missing mark. `order` only settles dates with two readings, such as 01/02/2024."""
    day_first, month_first = date_readings(text)
    if day_first is None and month_first is None:
        if fold(text) in MISSING_QUANTITY:
            return None
        if SERIAL.fullmatch(text):
            return round(float(text) * DAY) + SERIAL_EPOCH
        raise BadValue(EXPECTED)
    if day_first is None or month_first is None or day_first == month_first:
        return month_first if day_first is None else day_first
    if order is None:
        raise Ambiguous("could have the day or the month first; write it as YYYY-MM-DD")
    return day_first if order == "dmy" else month_first


def _seconds(parts: dict[str, str], month: int, day: int) -> int | None:
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900  # The pivot that POSIX uses.
    hour, minute, second = (int(parts.get(name) or 0) for name in ("hour", "minute", "second"))
    if parts.get("half"):
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    zone = parts.get("zone") or "+0"
    shift = 3600 * int(zone) + 60 * int(zone[0] + (parts.get("zone_minutes") or "0"))
    try:
        return seconds_of(datetime(year, month, day, hour, minute, second)) - shift
    except ValueError:
        return None
