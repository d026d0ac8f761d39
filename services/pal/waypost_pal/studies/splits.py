"""Three ways to divide the views into those that models learn from and those that they must predict."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from waypost_pal.histories import NO_VIDEO, Histories
from waypost_pal.training.corpus import Corpus
from waypost_runtime.console import tell
from waypost_runtime.errors import failed_precondition
from waypost_tables.options import ReadOptions, TableError
from waypost_tables.reading import open_table

_TRAINED_SHARE = 0.9


@dataclass(frozen=True)
class Split:
    description: str
    training: Histories
    cases: Histories  # prefixes, each followed by a video that is new to its learner: `videos[ends]`
    impossible_share: float = 0  # of all the views to predict; these are not among the cases


def by_last_view(histories: Histories) -> Split:
    cases = histories.before_last(1)
    return Split("each learner's last new video", histories.cut_at(cases), cases)


def by_date(histories: Histories, cut: datetime | None) -> Split:
    """As in a deployment, the model stays as it was at the cut while the histories that it reads go on growing."""
    if np.isnan(histories.times).all():
        raise failed_precondition("a split by date needs views with times, and these have none")
    if cut is None:
        cut = datetime.fromtimestamp(float(np.nanquantile(histories.times, _TRAINED_SHARE, method="lower")), UTC)
    owners, places = histories.views()
    later, ends = histories.times[places] > cut.timestamp(), histories.ends.copy()
    np.minimum.at(ends, owners[later], places[later])
    tested = later & histories.first_views()[places] & (places > histories.starts[owners])
    moment = f"{cut.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    if not tested.any():
        raise failed_precondition(f"no learner went on to a new video after {moment}; give an earlier --cut")
    cases = replace(histories, starts=histories.starts[owners[tested]], ends=places[tested])
    return Split(f"the new videos watched after {moment}", replace(histories, ends=ends), cases)


def by_file(corpus: Corpus, path: Path) -> Split:
    """The file holds one next view for each of some learners. Every stored view is learned from."""
    histories, views = corpus.histories, _read_next_views(path)
    stored = pl.DataFrame({"learner_id": corpus.learner_ids}).with_row_index("learner")
    tested = views.join(stored, on="learner_id").sort("learner")
    learners, videos = tested["learner"].to_numpy().astype(np.int64), corpus.library.numbers(tested["video_id"])
    owners, places = histories[learners].views()
    possible = videos != NO_VIDEO
    possible[owners[histories.videos[places] == videos[owners]]] = False
    if not possible.any():
        raise failed_precondition(
            f"{path}: no row names a stored learner and a known video that is new to them; "
            "import the earlier views, and not this file"
        )
    if missed := len(views) - int(possible.sum()):
        tell(f"{path}: {missed:,} rows count as misses: the learner or video is unknown, or it is already watched")
    learners, videos = learners[possible], videos[possible]
    at, shifts = histories.ends[learners], learners.searchsorted(np.arange(len(histories)))
    training = Histories(
        np.insert(histories.videos, at, videos),
        np.insert(histories.times, at, np.nan),
        histories.starts + shifts,
        histories.ends + shifts,
    )
    return Split(f"the next views in {path.name}", training, training[learners], missed / len(views))


def _read_next_views(path: Path) -> pl.DataFrame:
    frames = []
    for rows in open_table(path, ReadOptions(kind="views")).batches():
        for reject in rows.rejects:
            raise TableError(f"{path}, line {reject.line}: {reject.cause}")
        frames.append(rows.frame)
    views = pl.concat(frames)
    for line, learner_id in views.remove(pl.col("learner_id").is_first_distinct())["line", "learner_id"].iter_rows():
        raise TableError(f"{path}, line {line}: a second row for {learner_id!r}; give one next view for each learner")
    return views
