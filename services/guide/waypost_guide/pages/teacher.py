"""The parts of a teacher's page that are about single learners: flags, the heat map and timelines."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import grpc
import polars as pl

from waypost.catalog.v1.catalog_pb2 import Question, Video
from waypost.catalog_mirror import CatalogMirror
from waypost.log_ingest.v1 import event_pb2
from waypost.log_ingest.v1.log_ingest_pb2 import GetHistoryRequest, RecordEventsRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_guide.access import Grant
from waypost_guide.notes import DISMISSAL, FLAG, note, read_notes
from waypost_runtime.errors import not_found

DISMISSED_DAYS = 14
_FLAGS, _CANDIDATES, _GONE_DAYS = 8, 200, 21
_MAP_LEARNERS, _MAP_CONCEPTS, _MOST_ENTRIES = 12, 16, 300


@dataclass(frozen=True)
class TeacherPage:
    channel: grpc.Channel
    catalog: CatalogMirror
    grant: Grant

    def flags(self, risks: pl.DataFrame) -> list[dict[str, Any]]:
        """Those to show, which are recorded as shown. Learners who can still be reached come before those long gone."""
        course_id, is_gone = self.grant.course_id, pl.col("days_inactive").fill_null(0) > _GONE_DAYS
        risks = risks.filter("at_risk").sort(is_gone, maintain_order=True).head(_CANDIDATES)
        if risks.is_empty():
            return []
        notes = read_notes(self.channel, risks["learner_id"].to_list()).filter(course_id=course_id)
        dismissed = notes.filter(pl.col("time") > datetime.now(UTC) - timedelta(days=DISMISSED_DAYS), kind=DISMISSAL)
        shown = risks.join(dismissed, "learner_id", "anti", maintain_order="left").head(_FLAGS).to_dicts()
        today = datetime.now(UTC).date()
        noted = notes.filter(pl.col("time").dt.date() == today, kind=FLAG)
        known = {
            (learner_id, json.loads(text).get("model_version"))
            for learner_id, text in noted["learner_id", "text"].rows()
        }
        if new := [each for each in shown if (each["learner_id"], each["model_version"]) not in known]:
            facts = ("model_version", "probability", "reasons", "as_of")
            self._record(
                note(
                    FLAG,
                    each["learner_id"],
                    f"{course_id} {today} {each['model_version']}",
                    course_id,
                    **{name: each[name] for name in facts},
                )
                for each in new
            )
        return shown

    def dismiss(self, learner_id: str) -> None:
        self.timeline(learner_id)  # Refuses someone of another course.
        once = f"{self.grant.course_id} {datetime.now(UTC):%F}"
        self._record([note(DISMISSAL, learner_id, once, self.grant.course_id, teacher_id=self.grant.person_id)])

    def timeline(self, learner_id: str) -> list[tuple[datetime | None, str]]:
        """What the learner did in this course, newest first."""
        self.catalog.refresh()
        entries = list(self._entries(learner_id)) if learner_id else []
        if not entries:
            raise not_found("There is no such learner in this course.")
        times = [each.ToDatetime(UTC) if each.seconds else None for each, _ in entries]
        order = sorted(range(len(entries)), key=lambda row: entries[row][0].ToNanoseconds())
        return [(times[row], entries[row][1]) for row in order[::-1][:_MOST_ENTRIES]]

    def _entries(self, learner_id: str) -> Iterator[tuple[Any, str]]:
        history = LogIngestServiceStub(self.channel).GetHistory(GetHistoryRequest(learner_id=learner_id))
        course_id, videos, questions = self.grant.course_id, self.catalog.videos, self.catalog.questions
        for viewing in history.viewings:
            video = videos.get(viewing.video_id, Video())
            if course_id in (
                [viewing.course_id] if viewing.course_id else [each.course_id for each in video.placements]
            ):
                share = f" ({viewing.coverage:.0%})" if viewing.HasField("coverage") else ""
                yield viewing.start_time, f"Watched “{video.title or viewing.video_id}”{share}"
        for event in history.events:
            question = questions.get(event.question_id, Question())
            if course_id in ([event.course_id] if event.course_id else question.course_ids):
                yield event.event_time, _wording(event, question)

    def _record(self, events: Any) -> None:
        LogIngestServiceStub(self.channel).RecordEvents(RecordEventsRequest(events=events))


def _wording(event: event_pb2.Event, question: Question) -> str:
    if event.kind == event_pb2.EVENT_KIND_ANSWER:
        return f"Scored {event.correct:.0%} on “{question.text[:120] or event.question_id}”"
    if event.activity == FLAG:
        facts = json.loads(event.text or "{}")
        return f"Flagged as at risk by {facts.get('model_version') or 'the rule'}: {facts.get('reasons')}"
    if event.kind == event_pb2.EVENT_KIND_ACTIVITY:
        return "Flag dismissed" if event.activity == DISMISSAL else event.activity.capitalize()
    return "Enrolment recorded" if event.kind == event_pb2.EVENT_KIND_ENROLMENT else "Outcome recorded"


def heat_map(mastery: pl.DataFrame) -> dict[str, Any]:
    """The class's weakest concepts, for the class and for the learners who are furthest behind on them."""
    concepts = mastery.group_by("concept").agg(pl.mean("mastery"), learners=pl.len())
    concepts = (
        concepts.filter(pl.col("learners") >= pl.col("learners").max() / 10)
        .sort("mastery", "concept")
        .head(_MAP_CONCEPTS)
    )
    cells = mastery.join(concepts, "concept", "semi")
    shortfall = cells.group_by("learner_id").agg((pl.col("mastery") - 0.6).sum()).sort("mastery", "learner_id")
    learners = shortfall["learner_id"].head(_MAP_LEARNERS)
    shown = cells.filter(pl.col("learner_id").is_in(learners.implode()))
    levels = {(learner_id, concept): level for learner_id, concept, level, _ in shown.rows()}
    rows = [(each, [levels.get((each, concept)) for concept in concepts["concept"]]) for each in learners]
    return {"concepts": concepts["concept"].to_list(), "means": concepts["mastery"].to_list(), "rows": rows}
