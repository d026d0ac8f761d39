"""Finds the days on which the whole site fell silent, such as holidays and outages."""

import numpy as np
import polars as pl

from waypost_dropout_scorer.ledger import DAY, Flags, Ledger

_QUIET_SHARE = 0.2  # Of the learners who were to be expected.
_MISSING_VISITS = 20  # Fewer may be chance.
_EMPTY_DAYS = 7  # So many days without anyone are a silence on a site of any size.
_SEASON_WEEKS = 13


def silent_days(ledger: Ledger, first: int, last: int) -> Flags:
    """For each day from `first` to `last`. Days are compared by weekday, so quiet weekends are no silence."""
    events, day = ledger.events, pl.col("day")
    learner = np.append(ledger.enrolments.learner, 0)[events.enrolment]
    visits = pl.DataFrame({"learner": learner, "day": events.time // DAY}).filter(day.is_between(first, last)).unique()
    counts = np.bincount(visits["day"].to_numpy() - first, minlength=last - first + 1)

    def before(series: pl.Expr, quantile: float, weeks: int, least_weeks: int) -> pl.Expr:
        return series.shift().rolling_quantile(quantile, "lower", weeks, min_samples=least_weeks).fill_null(0)

    count = pl.col("count")
    # A dip between two busier times, or a sudden fall. A course's slow decline is neither.
    around = pl.min_horizontal(
        before(count, 0.8, _SEASON_WEEKS, 1).over("weekday"),
        before(count.reverse(), 0.8, _SEASON_WEEKS, 1).reverse().over("weekday"),
    )
    expected = pl.max_horizontal(around, before(count, 0.5, 4, 2).over("weekday"))
    quiet = pl.col("quiet")
    days = (
        pl.DataFrame({"count": counts.astype(float), "weekday": np.arange(len(counts)) % 7})
        .with_columns(expected=expected)
        .with_columns(quiet=count <= _QUIET_SHARE * pl.col("expected"))
    )
    dip = quiet & ((pl.col("expected") - count).sum().over(quiet.rle_id()) >= _MISSING_VISITS)
    empty = (count == 0) & (pl.len().over((count == 0).rle_id()) >= _EMPTY_DAYS)
    return days.select(dip | empty).to_series().to_numpy()
