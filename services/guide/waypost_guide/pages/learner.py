"""What the learner's page shows, and the heartbeats that it accepts."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from waypost.catalog.v1.catalog_pb2 import Placement, Question, Video
from waypost.catalog_mirror import CatalogMirror
from waypost.guide.v1.guide_pb2 import SearchRequest, SearchResponse
from waypost.guide.v1.guide_pb2_grpc import GuideServiceStub
from waypost.knowledge_tracer.v1.knowledge_tracer_pb2 import GetMasteryRequest, SuggestQuestionsRequest
from waypost.knowledge_tracer.v1.knowledge_tracer_pb2_grpc import KnowledgeTracerServiceStub
from waypost.log_ingest.v1 import event_pb2
from waypost.log_ingest.v1.log_ingest_pb2 import RecordEventsRequest, RecordEventsResponse
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost.pal.v1.pal_pb2 import Filter, RecommendRequest
from waypost.pal.v1.pal_pb2_grpc import PalServiceStub
from waypost_guide.access import Grant
from waypost_guide.search.moments import web_address
from waypost_runtime.errors import check_limit, invalid_argument

_VIDEOS, _CONCEPTS, _QUESTIONS, _WEEKS = 5, 8, 4, 8
_WEEK_SECONDS, _MOST_EVENTS = 7 * 86_400, 200
_OF_A_PLAYER = range(event_pb2.EVENT_KIND_HEARTBEAT, event_pb2.EVENT_KIND_SPEED + 1)


@dataclass(frozen=True)
class LearnerPage:
    channel: grpc.Channel
    catalog: CatalogMirror
    grant: Grant
    arms: Sequence[str] = ()

    def panels(self) -> dict[str, Callable[[], Any]]:
        return {"videos": self._videos, "mastery": self._mastery, "review": self._review}

    def search(self, query: str, personalise: bool) -> SearchResponse:
        grant = self.grant
        request = SearchRequest(
            query=query, learner_id=grant.person_id, course_id=grant.course_id, group_ids=grant.group_ids
        )
        request.personalise, request.model_version = personalise, self._version("pal")
        return GuideServiceStub(self.channel).Search(request)

    def record(self, request: RecordEventsRequest) -> RecordEventsResponse:
        """A browser may report only its own learner's playback; answers and enrolments come from the LMS."""
        check_limit(len(request.events), _MOST_EVENTS, "events")
        if request.documents or request.source or any(event.kind not in _OF_A_PLAYER for event in request.events):
            raise invalid_argument("a learner's link takes only events of a video player")
        self.catalog.refresh()
        for event in request.events:
            courses = {place.course_id for place in self.catalog.videos.get(event.video_id, Video()).placements}
            event.learner_id = self.grant.person_id
            event.course_id = self.grant.course_id if self.grant.course_id in courses or not courses else ""
        return LogIngestServiceStub(self.channel).RecordEvents(request)

    def _version(self, family: str) -> str:
        return next((arm for arm in self.arms if arm.startswith(f"{family}-")), "")

    def _videos(self) -> list[dict[str, str]]:
        grant, rows = self.grant, []
        wanted = Filter(course_id=grant.course_id, group_ids=grant.group_ids)
        request = RecommendRequest(
            learner_id=grant.person_id, top=_VIDEOS, filter=wanted, model_version=self._version("pal")
        )
        self.catalog.refresh()
        for each in PalServiceStub(self.channel).Recommend(request).recommendations:
            video = self.catalog.videos.get(each.video_id, Video())
            places = [place for place in video.placements if grant.course_id in ("", place.course_id)]
            place = min(places, key=lambda place: place.restriction.closed, default=Placement())
            rows.append({"title": video.title or each.video_id, "url": web_address(place.url), "reason": each.reason})
        return rows

    def _mastery(self) -> list[dict[str, Any]]:
        """The concepts practised last, over the weeks up to now."""
        now = int(time.time()) + 1
        request = GetMasteryRequest(
            learner_id=self.grant.person_id, course_id=self.grant.course_id, practised_only=True
        )
        request.times.extend(Timestamp(seconds=int(each)) for each in now - np.linspace(_WEEKS * _WEEK_SECONDS, 0, 25))
        request.model_version = self._version("tracer")
        snapshots = KnowledgeTracerServiceStub(self.channel).GetMastery(request).snapshots
        levels = [{each.concept: each.mastery for each in snapshot.concepts} for snapshot in snapshots]
        return [
            {"now": each, "points": [(step, at[each.concept]) for step, at in enumerate(levels) if each.concept in at]}
            for each in sorted(snapshots[-1].concepts, key=lambda each: -each.last_answer_millis)[:_CONCEPTS]
        ]

    def _review(self) -> list[dict[str, str]]:
        grant = self.grant
        request = SuggestQuestionsRequest(
            learner_id=grant.person_id, course_id=grant.course_id, group_ids=grant.group_ids
        )
        request.top, request.model_version = _QUESTIONS, self._version("tracer")
        self.catalog.refresh()
        return [
            {
                "text": self.catalog.questions.get(each.question_id, Question()).text or each.question_id,
                "reason": each.reason,
            }
            for each in KnowledgeTracerServiceStub(self.channel).SuggestQuestions(request).suggestions
        ]
