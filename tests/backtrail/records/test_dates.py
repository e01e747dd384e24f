from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.records.dates import is_later, parse_date

days = st.dates(date(1900, 1, 1), date(2099, 12, 31))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (2020, "2020"),
        (2020.0, "2020"),
        ("2020b", "2020"),
        ("June 2025", "2025-06"),
        ("2025/6/3", "2025-06-03"),
        ("20250603", "2025-06-03"),
        ("3 Jun 2025", "2025-06-03"),
        ("25.06.2025", "2025-06-25"),
        ("6/25/2025", "2025-06-25"),
        ("2025年6月3日", "2025-06-03"),
        ("2025-06-03T23:30:00-07:00", "2025-06-03"),
        ("n.d.", None),
    ],
)
def test_a_date_keeps_its_precision(typed, meant):
    assert parse_date(typed) == meant


def test_an_ambiguous_date_names_both_readings():
    with pytest.raises(ValueError, match="2025-03-06 or 2025-06-03"):
        parse_date("03/06/2025")


@pytest.mark.parametrize("typed", ["soon", "3/6/25", "2025-13-45", "2025-13-01", 45811, True])
def test_what_is_not_a_date_is_refused(typed):
    with pytest.raises(ValueError, match="YYYY-MM-DD"):
        parse_date(typed)


@given(days, st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d %B %Y", "%b %d, %Y", "%Y%m%d"]))
def test_spellings_of_a_day_agree(day, spelling):
    assert parse_date(day.strftime(spelling)) == day.isoformat()


@given(st.text("0123456789-/.: TJanMay", max_size=24))
def test_a_parsed_date_parses_to_itself(text):
    try:
        parsed = parse_date(text)
    except ValueError:
        return
    assert parse_date(parsed) == parsed


@given(days, days, st.sampled_from([4, 7, 10]), st.sampled_from([4, 7, 10]))
def test_dates_are_compared_at_the_coarser_precision(one, other, precision, other_precision):
    coarser = min(precision, other_precision)
    expected = one.isoformat()[:coarser] > other.isoformat()[:coarser]
    assert is_later(one.isoformat()[:precision], other.isoformat()[:other_precision]) == expected


def test_an_unknown_date_passes():
    assert not is_later(None, "2020")
    assert not is_later("2030", None)
