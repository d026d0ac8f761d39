"""The rows that the commands print."""

from collections.abc import Iterable, Sequence
from typing import Any

import grpc
import polars as pl
from tqdm import tqdm

from waypost.bloom_classifier.v1 import bloom_classifier_pb2 as pb
from waypost.bloom_classifier.v1.bloom_classifier_pb2_grpc import BloomClassifierServiceStub
from waypost_bloom_classifier.levels import LEVELS
from waypost_encoders.batches import in_batches
from waypost_runtime.console import tell
from waypost_runtime.paging import MAX_PAGE_SIZE

_MARKS = {pb.MARK_UNSPECIFIED: None, pb.MARK_EMPTY: "empty", pb.MARK_NOT_A_TASK: "no objective or question"}
_NAMES = pl.List(pl.String)


def _names(levels: Iterable[int]) -> list[str]:
    return [LEVELS[level - 1] for level in levels]


def classified(channel: grpc.Channel, texts: Sequence[str], with_words: bool, model: str) -> pl.DataFrame:
    rows: list[tuple[Any, ...]] = []
    words_only = False
    for part in tqdm(list(in_batches(texts, len, 1_000_000, 2000)), "Classifying", disable=None, leave=False, delay=2):
        request = pb.ClassifyManyRequest(texts=part, with_words=with_words, model_version=model)
        response = BloomClassifierServiceStub(channel).ClassifyMany(request, timeout=None)
        model, words_only = response.model_version, response.fallback == pb.FALLBACK_WORDS_ONLY
        for each in response.classifications:
            chances = [round(chance, 4) for chance in each.probabilities] or [None] * len(LEVELS)  # type: ignore[list-item]
            level = LEVELS[each.level - 1] if each.level else None
            rows.append((level, _names(each.levels), each.words[:], _MARKS[each.mark], *chances, model))
    if words_only:
        tell("The default encoder is not live, so the model went by its English word list alone.")
    schema: dict[str, Any] = {"level": str, "levels": _NAMES, "words": _NAMES, "note": str}
    return pl.DataFrame(rows, schema | {f"p_{name}": float for name in LEVELS} | {"model_version": str}, orient="row")


def courses(channel: grpc.Channel, level: int | None, model: str) -> pl.DataFrame:
    request = pb.ListProfilesRequest(page_size=MAX_PAGE_SIZE, model_version=model)
    request.level = pb.Level.ValueType(0 if level is None else level + 1)
    rows = []
    while True:
        page = BloomClassifierServiceStub(channel).ListProfiles(request, timeout=None)
        for each in page.profiles:
            shares = [round(share, 3) for share in each.objectives.shares or each.questions.shares]
            counts, gap = (
                (each.objectives.count, each.questions.count),
                round(each.gap, 2) if each.HasField("gap") else None,
            )
            about = each.course_id, each.title or None, LEVELS[each.level - 1]
            rows.append((*about, *shares, *counts, gap, _names(each.untested_levels), page.model_version))
        if not page.next_page_token:
            break
        request.page_token, request.model_version = page.next_page_token, page.model_version
    schema: dict[str, Any] = {"course_id": str, "title": str, "level": str} | dict.fromkeys(LEVELS, float)
    schema |= {"objectives": int, "questions": int, "gap": float, "untested": _NAMES, "model_version": str}
    return pl.DataFrame(rows, schema, orient="row")


def course(channel: grpc.Channel, course_id: str, each_task: bool, model: str) -> pl.DataFrame:
    request = pb.GetProfileRequest(course_id=course_id, model_version=model)
    response = BloomClassifierServiceStub(channel).GetProfile(request, timeout=None)
    profile, version = response.profile, pl.lit(response.model_version)
    if each_task:
        rows = [
            (each.question_id or None, _names(each.levels), "teacher" if each.stated else "model", each.text)
            for each in response.tasks
        ]
        schema: dict[str, Any] = {"question_id": str, "levels": _NAMES, "source": str, "text": str}
        return pl.DataFrame(rows, schema, orient="row").with_columns(model_version=version)
    tell(f"{profile.objectives.count:,} objectives and {profile.questions.count:,} questions have a level.")
    shares = {
        name: pl.Series(spread.shares[:] or [None] * len(LEVELS), dtype=pl.Float64).round(3)
        for name, spread in {"objectives": profile.objectives, "questions": profile.questions}.items()
    }
    untested = pl.col("level").is_in(_names(profile.untested_levels))
    return pl.DataFrame({"level": LEVELS, **shares}).with_columns(untested=untested, model_version=version)
