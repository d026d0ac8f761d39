"""Every resource's observed and predicted measures, kept for a while since they take the whole store to compute."""

import threading
import time
from dataclasses import dataclass
from typing import Any

import grpc
import polars as pl
from cachetools import LRUCache

from waypost.catalog_mirror import CatalogMirror
from waypost.log_ingest.v1.log_ingest_pb2 import GetRevisionRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_resource_evaluator.content import Content
from waypost_resource_evaluator.encodings import encode, facts
from waypost_resource_evaluator.measures import Measure
from waypost_resource_evaluator.model import Model
from waypost_resource_evaluator.rates import QUARTILES, observed_rates
from waypost_resource_evaluator.settings import ResourceSettings
from waypost_runtime.errors import not_found

_OBSERVED: dict[str, Any] = {"resource_id": pl.String, "audience": pl.UInt32, "rate": pl.Float64, "quartile": pl.Int32}
_PREDICTED: dict[str, Any] = {"resource_id": pl.String, "predicted": pl.Int32, "weights": pl.List(pl.Float32)}


@dataclass(frozen=True)
class _Observed:
    revision: int
    content: Content
    rates: dict[Measure, pl.DataFrame]
    taken: float


class Reports:
    def __init__(self, channel: grpc.Channel, settings: ResourceSettings) -> None:
        self._channel = channel
        self._settings = settings
        self._log = LogIngestServiceStub(channel)
        self._catalog = CatalogMirror(channel, with_text=True)
        self._observed: _Observed | None = None
        self._reports: LRUCache[str, dict[Measure, pl.DataFrame]] = LRUCache(4)
        self._lock = threading.Lock()

    def rows(self, version: str, model: Model | None, course_id: str, only: Measure | None) -> pl.DataFrame:
        """measure, resource_id, title, course_ids, audience, rate, quartile, predicted and weights."""
        with self._lock:
            observed = self._current(course_id)
            if version not in self._reports:
                self._reports[version] = {measure: self._report(observed, model, measure) for measure in Measure}
            report = self._reports[version]
        parts = []
        for measure in [only] if only else Measure:
            rows = report[measure]
            if course_id:
                ids = [course_id] if measure == Measure.course_completion else list(observed.content.syllabi[course_id])
                wanted = pl.DataFrame({"resource_id": ids}, {"resource_id": pl.String})
                rows = wanted.join(rows, "resource_id", maintain_order="left")
            parts.append(rows)
        return pl.concat(parts)

    def _current(self, course_id: str) -> _Observed:
        held = self._observed
        usable = held and (not course_id or course_id in held.content.courses)
        if held and usable and time.monotonic() - held.taken < self._settings.refresh_seconds:
            return held
        revision, cursor = self._log.GetRevision(GetRevisionRequest()).revision, self._catalog.refresh()
        if course_id and course_id not in self._catalog.courses:
            raise not_found(f"there is no course {course_id!r} in the catalogue")
        if held is None or (held.revision, held.content.cursor) != (revision, cursor):
            content = Content(self._catalog)
            held = _Observed(
                revision, content, observed_rates(self._channel, content, self._settings), time.monotonic()
            )
            self._observed = held
            self._reports.clear()
        return held

    def _report(self, observed: _Observed, model: Model | None, measure: Measure) -> pl.DataFrame:
        content = observed.content
        rates = observed.rates.get(measure, pl.DataFrame(schema=_OBSERVED)).select(*_OBSERVED)
        predicts = model is not None and measure in model.predictors
        listed = content.resource_ids(measure) if predicts or rates.height else []
        ids = list(dict.fromkeys([*listed, *rates["resource_id"]]))
        predicted = pl.DataFrame(schema=_PREDICTED)
        if model and predicts and ids:
            encodings = encode(self._channel, content, measure, ids, model.card.encoder, model.card.encoder_version)
            if encodings.known.any():
                weights = model.predictors[measure].weights(ids, encodings.vectors, facts(content, measure, ids))
                predicted = pl.DataFrame([ids, weights.argmax(1) + 1, weights.tolist()], _PREDICTED, orient="col")
                predicted = predicted.filter(encodings.known)
        titles = pl.Series([content.title(measure, each) for each in ids], dtype=pl.String)
        courses = pl.Series([content.course_ids(measure, each) for each in ids], dtype=pl.List(pl.String))
        return (
            pl.DataFrame({"resource_id": pl.Series(ids, dtype=pl.String), "title": titles, "course_ids": courses})
            .join(rates, "resource_id", "left", maintain_order="left")
            .join(predicted, "resource_id", "left", maintain_order="left")
            .with_columns(pl.col("audience").fill_null(0), measure=pl.lit(str(measure)))
        )


def surprises(rows: pl.DataFrame, model: Model | None) -> pl.DataFrame:
    """Furthest apart first. Among equals, those where the model's weights as a whole lie furthest from the observed.

    Differing from a prediction that is no better than chance is no surprise.
    """
    trusted = [str(name) for name, each in model.card.reliabilities.items() if each.beats_chance] if model else []
    rows = rows.filter(pl.col("measure").is_in(trusted))
    observed = pl.col("quartile")
    expected = pl.sum_horizontal(pl.col("weights").list.get(number) * (number + 1) for number in range(QUARTILES))
    gap = (pl.col("predicted") - observed).abs()
    return rows.filter(gap > 0).sort(gap, (expected - observed).abs(), descending=True, maintain_order=True)
