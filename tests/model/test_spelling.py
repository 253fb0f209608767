from datetime import datetime

import pytest

from logitserve.errors import BadValue
from logitserve.model.fields.date_spelling import parse_date, seconds_of
from logitserve.model.fields.spelling import Ambiguous, parse_number
from logitserve.model.terms.tokenising import words_of


@pytest.mark.parametrize(
    ("text", "number"),
    {
        " 1.5 ": 1.5,
        "1,5": 1.5,
        "0,125": 0.125,
        "1,234.5": 1234.5,
        "1.234,5": 1234.5,
        "1\xa0234,5": 1234.5,
        "1'234.5": 1234.5,
        "1,234,567": 1234567,
        "12,34,567": 1234567,
        "−3": -3,
        "(3.5)": -3.5,
        "3-": -3,
        "-$3": -3,
        "3,50 €": 3.5,
        "12.5%": 0.125,
        "1e-3": 0.001,
        "\uff11\uff12": 12,
        "N/A": None,
        "#DIV/0!": None,
    }.items(),
)
def test_numbers(text, number):
    assert parse_number(text, None) == number


@pytest.mark.parametrize("text", ["1_0", "inf", "0x10", "1,23,4", "(3", "-3-", "e5", "$", "10²"])
def test_what_is_no_number(text):
    with pytest.raises(BadValue, match="expected a number"):
        parse_number(text, ".")


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31T14:30",
        "2024-01-31 14:30:00.250",
        "2024-01-31T16:30:00+02:00",
        "2024/1/31 14:30 UTC",
        "31.01.2024 14:30",
        "1/31/24 2:30 PM",
        "31-Jan-24 14:30",
        "January 31st, 2024 2:30pm",
        "Wed, 31 Jan 2024 11:00:00 -0330",
        "2024年1月31日 14:30",
        "45322.60416667",
    ],
)
def test_dates(text):
    assert parse_date(text, None) == seconds_of(datetime(2024, 1, 31, 14, 30))


@pytest.mark.parametrize("text", ["2024-02-30", "13/13/2024", "2024", "1 Foo 2024", "1.2.10"])
def test_what_is_no_date(text):
    with pytest.raises(BadValue, match="expected a date"):
        parse_date(text, "dmy")


def test_two_readings_are_never_guessed():
    with pytest.raises(Ambiguous):
        parse_number("1,234", None)
    with pytest.raises(Ambiguous):
        parse_date("01/02/2024", None)


def test_words_in_any_script():
    assert words_of("Can't LOG_IN!") == ["can", "t", "log", "in"]
    assert words_of("Zu\u0308rich 退款ok हिन्दी 👍") == ["zurich", "退", "款", "ok", "हिन्दी", "👍"]
