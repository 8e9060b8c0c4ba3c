"""Dates and times, as levels, are in the order of time or are refused."""

import datetime
import random

import pytest

import foppl


def levels(labels):
    return foppl.run("(levels day)", {"day": labels}).value


@pytest.mark.parametrize(
    "labels",
    [
        ["2024-1-9", "2024-1-10", "2024-2-1"],
        ["2023-12-31", "2024/1/9", "10 Jan 2024", "Feb 1st, 2024"],
        ["30/01/2024", "02/02/2024", "01/03/2024"],
        ["12/31/23", "1/9/24", "1/10/24"],
        ["31.12.2023", "9.1.2024"],
        ["11/2023", "2/2024", "10/2024"],
        ["2024-9", "2024-10"],
        ["Jan-24", "Feb-24", "Dec-24"],
        ["Dec-99", "Jan-00"],
        ["Dec 2023", "Jan 2024", "Sept 2024"],
        ["Q4 2023", "Q1 2024"],
        ["January", "February", "December"],
        ["9:00", "9:30", "10:00"],
        ["12:30 AM", "9am", "12:00 PM", "1:05 pm"],
        ["2024-01-31T12:00:00+05:30", "2024-01-31T07:00:00Z", "2024-01-31T03:00:00-05:00"],
        ["Wed, 31 Jan 2024 9:00", "Wed, 31 Jan 2024 10:00", "Thu, 1 Feb 2024 8:00"],
        ["2024-1-9", "2024-1-10", "unknown"],
        ["3.12.23", "15.1.24", "1.2.24"],
        ["9h00", "10h30"],
        ["2023-W52", "2024-W2", "2024-W10", "unknown"],
        ["2024M1", "2024M2", "2024M10"],
        ["KW 52 2023", "KW 9 2024", "KW 10 2024"],
        ["2024年1月9日", "2024年2月1日", "2024年10月1日"],
    ],
)
def test_dates_are_in_the_order_of_time(labels):
    assert levels(labels[::-1]) == labels


@pytest.mark.parametrize(
    "labels",
    [
        ["1-2", "10-14", "3-4"],
        ["1.10.2", "1.2.3"],
        ["2009-10", "2010-11", "2011-12", "2012-13"],
        ["April", "Bob", "May", "Zoe"],
        ["A1", "A10", "MAR1", "Z2"],
        ["Q1", "Q11", "Q12", "Q13", "Q2", "Q21", "Q22", "Q5"],
    ],
)
def test_other_labels_are_sorted_as_text(labels):
    assert levels(labels[::-1]) == labels


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["01/02/2024", "02/01/2024"], "could be before or after"),
        (["Dec-23", "Jan-24"], "could be before or after"),
        (["31/01/2024", "01/30/2024"], "not all written in one way"),
        (["2024-1-9", "2024-01-09"], "is the same time as"),
        (["Sep 2024", "Okt 2024", "Nov 2024"], '"Okt 2024" in row 2 of column `day` is not a date'),
        (["30 janv. 2024", "2 févr. 2024"], "is not a date that can be read"),
        (["30/01/2024", "31/02/2024", "01/03/2024"], '"31/02/2024" in row 2'),
    ],
)
def test_doubtful_dates_are_refused_unless_the_levels_are_given(labels, message):
    with pytest.raises(foppl.FopplError, match=message):
        levels(labels)
    assert foppl.run("(codes day day)", {"day": labels}).value == list(range(len(labels)))


@pytest.mark.parametrize(
    "form",
    ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%y-%m-%d", "%d-%b-%y", "%b-%y", "%m/%y", "%d%b%Y %H:%M"],
)
def test_no_dates_come_out_of_order(form):
    generator, read = random.Random(1), 0
    for _ in range(40):
        offsets = sorted(generator.sample(range(3000), generator.randint(2, 12)))
        days = [datetime.date(1996, 1, 1) + datetime.timedelta(offset) for offset in offsets]
        labels = list(dict.fromkeys(day.strftime(form) for day in days))
        try:
            assert levels(labels) == labels
            read += 1
        except foppl.FopplError as error:
            assert "could be before or after" in error.message
    assert read >= 10
