import pytest

from pmutop.base.errors import InputError
from pmutop.base.text import clean
from pmutop.base.units import MS, format_interval, parse_interval, si, span


@pytest.mark.parametrize(
    ("text", "ms"),
    [("250", 250), ("250ms", 250), ("2s", 2000), ("5m", 300_000), (" 1.5 S ", 1500), (".5s", 500)],
)
def test_intervals_parse_and_print_back(text, ms):
    assert parse_interval(text) == ms * MS
    assert parse_interval(format_interval(ms * MS)) == ms * MS


@pytest.mark.parametrize("text", ["", "0", "-1", "nan", "1e3", "1,5s", "25h", "0.5", "9" * 400])
def test_bad_intervals_are_refused(text):
    with pytest.raises(InputError):
        parse_interval(text)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (999, "999"),
        (999.6, "1.00 k"),
        (19.04e9, "19.0 G"),
        (999.7e6, "1.00 G"),
        (0.25, "0.25"),
    ],
)
def test_quantities_keep_three_digits(value, text):
    assert si(value) == text


def test_spans_use_the_largest_fitting_unit():
    assert [span(each) for each in (17.45, 79.4 * 3600, 1e12)] == ["17.4 s", "3.31 d", ">1000 y"]


def test_outside_text_loses_its_control_characters():
    assert clean("a\x1b[31m\n\tb\x9b\u202e") == "a?[31m b??"
