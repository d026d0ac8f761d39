"""The demo's calls to a real server, as an LMS would make them."""

from datetime import datetime, timedelta

import polars as pl
from typer import echo

from waypost.bloom_classifier.v1.bloom_classifier_pb2 import GetProfileRequest, Level
from waypost.catalog.v1.catalog_pb2 import GetVideoRequest, Video
from waypost.client import Client
from waypost.dropout_scorer.v1.dropout_scorer_pb2 import ListRisksRequest
from waypost.knowledge_tracer.v1.knowledge_tracer_pb2 import GetMasteryRequest, SuggestQuestionsRequest
from waypost.log_ingest.v1.event_pb2 import EVENT_KIND_VIEW, Event
from waypost.log_ingest.v1.log_ingest_pb2 import TABLE_VIEWINGS, ExportRequest
from waypost.resource_evaluator.v1.resource_evaluator_pb2 import MEASURE_VIDEO_COMPLETION, ListQualitiesRequest


def tour(client: Client) -> tuple[str, str]:
    """Follows the learner who watched last. Returns their id and their course's."""
    export = client.log_ingest.Export(ExportRequest(table=TABLE_VIEWINGS, exclude_staff=True))
    viewings = pl.concat(pl.read_ipc_stream(part.arrow) for part in export)
    learner_id, course_id, video_id, end = viewings.sort("end")["learner_id", "course_id", "video_id", "end"].row(-1)
    _for_a_learner(client, learner_id, course_id, _video(client, video_id), end)
    _for_a_teacher(client, course_id, _video(client, video_id))
    return learner_id, course_id


def _video(client: Client, video_id: str) -> Video:
    return client.catalog.GetVideo(GetVideoRequest(video_id=video_id)).video


def _show_next_videos(client: Client, learner_id: str) -> Video:
    found = client.recommend(learner_id, top=3).recommendations
    for rank, each in enumerate(found, 1):
        echo(f"  {rank}. {_video(client, each.video_id).title}  ({each.score:.0%}; {each.reason})")
    return _video(client, found[0].video_id)


def _for_a_learner(client: Client, learner_id: str, course_id: str, last: Video, end: datetime) -> None:
    echo(f'\n{learner_id}, a generated learner, last watched "{last.title}". Next, over gRPC:')
    first = _show_next_videos(client, learner_id)
    view = Event(kind=EVENT_KIND_VIEW, learner_id=learner_id, video_id=first.video_id)
    view.event_time.FromDatetime(end + timedelta(minutes=1))  # By the school's clock, which has stopped.
    client.record(view)
    echo(f'\nThey watch "{first.title}", and the next call knows:')
    _show_next_videos(client, learner_id)

    tracer = client.knowledge_tracer
    [now] = tracer.GetMastery(GetMasteryRequest(learner_id=learner_id, practised_only=True)).snapshots
    echo("\nMastery of the concepts that they practised last, and what to answer next:")
    for each in sorted(now.concepts, key=lambda each: -each.last_answer_millis)[:3]:
        echo(f"  {each.mastery:.0%}  {each.concept} (answers: {each.evidence})")
    request = SuggestQuestionsRequest(learner_id=learner_id, course_id=course_id, top=1)
    for question in tracer.SuggestQuestions(request).suggestions:
        echo(f"  {question.question_id}: {question.reason}")


def _for_a_teacher(client: Client, course_id: str, video: Video) -> None:
    echo(f"\nMost at risk in {course_id}, of those who came in the last two weeks:")
    request = ListRisksRequest(course_id=course_id, page_size=2, active_within_days=14)
    for risk in client.dropout_scorer.ListRisks(request).risks:
        chance = f"{risk.probability:.0%}" if risk.HasField("probability") else "by the rule"
        echo(f"  {risk.learner_id}  ({chance}; {'; '.join(reason.text for reason in risk.reasons)})")

    echo("\nThe videos that fewest viewers finish:")
    listing = ListQualitiesRequest(course_id=course_id, measure=MEASURE_VIDEO_COMPLETION)
    rated = [each for each in client.resource_evaluator.ListQualities(listing).qualities if each.HasField("rate")]
    for each in sorted(rated, key=lambda each: each.rate)[:2]:
        echo(f"  {each.rate:.0%}  {each.title}")

    echo(f'\nConcepts found in "{video.title}": {", ".join(link.concept for link in video.annotations.links[:5])}')
    echo("\nBloom levels of the course's objectives:")
    for task in client.bloom_classifier.GetProfile(GetProfileRequest(course_id=course_id)).tasks[:3]:
        echo(f"  {', '.join(Level.Name(level)[6:].lower() for level in task.levels)}: {task.text}")
