"""Telling the nights that follow a date from a slip of the hand or of a clock."""

import datetime as dt
from collections.abc import Iterable

# A month mistyped lands at least four weeks off. A team that runs less often is rare.
LONG_GAP = dt.timedelta(21)


def tomorrow() -> dt.date:
    """The latest date that is today in some time zone."""
    return dt.date.today() + dt.timedelta(1)


def following(dates: Iterable[dt.date], date: dt.date) -> list[dt.date]:
    """Those of `dates` that truly come after `date`, in order.

    Dates are never taken back, so a wrong one would be the latest night until its day came. Left
    out are those that are still to come, and a last one that stands alone after a long gap.
    """
    nights = [date, *sorted(night for night in set(dates) if date < night <= tomorrow())]
    if len(nights) > 1 and nights[-1] - nights[-2] > LONG_GAP:
        nights.pop()
    return nights[1:]
