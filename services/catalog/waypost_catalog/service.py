import re
from pathlib import Path

import grpc

from waypost.catalog.v1 import catalog_pb2 as pb
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceServicer, add_CatalogServiceServicer_to_server
from waypost_catalog.content import Item
from waypost_catalog.settings import CatalogSettings
from waypost_catalog.store import CatalogStore, Kind
from waypost_catalog.watched import watched_text
from waypost_runtime.errors import check_limit, invalid_argument, not_found
from waypost_runtime.methods import Service
from waypost_runtime.node import Node
from waypost_storage.database import Database

MAX_ITEMS = 10_000
MAX_PLAYBACKS = 1_000


class CatalogServicer(CatalogServiceServicer):
    def __init__(self, store: CatalogStore) -> None:
        self._store = store

    def Upsert(self, request: pb.UpsertRequest, context: grpc.ServicerContext) -> pb.UpsertResponse:
        items: list[Item] = [*request.courses, *request.videos, *request.questions]
        items += [*request.prerequisites, *request.objectives]
        check_limit(len(items), MAX_ITEMS, "items")
        return pb.UpsertResponse(changed=self._store.upsert(items))

    def Annotate(self, request: pb.AnnotateRequest, context: grpc.ServicerContext) -> pb.AnnotateResponse:
        check_limit(len(request.videos) + len(request.questions), MAX_ITEMS, "items")
        return pb.AnnotateResponse(changed=self._store.annotate(request.videos, request.questions))

    def GetCourse(self, request: pb.GetCourseRequest, context: grpc.ServicerContext) -> pb.GetCourseResponse:
        return pb.GetCourseResponse(course=self._get(pb.Course, request.course_id))

    def GetVideo(self, request: pb.GetVideoRequest, context: grpc.ServicerContext) -> pb.GetVideoResponse:
        return pb.GetVideoResponse(video=self._get(pb.Video, request.video_id))

    def GetQuestion(self, request: pb.GetQuestionRequest, context: grpc.ServicerContext) -> pb.GetQuestionResponse:
        return pb.GetQuestionResponse(question=self._get(pb.Question, request.question_id))

    def GetWatchedTexts(
        self, request: pb.GetWatchedTextsRequest, context: grpc.ServicerContext
    ) -> pb.GetWatchedTextsResponse:
        check_limit(len(request.playbacks), MAX_PLAYBACKS, "playbacks")
        videos = self._store.get(pb.Video, {playback.video_id for playback in request.playbacks})
        texts = (
            watched_text(videos.get(playback.video_id, pb.Video()), playback.stretches, request.language)
            for playback in request.playbacks
        )
        return pb.GetWatchedTextsResponse(texts=texts)

    def ListChanges(self, request: pb.ListChangesRequest, context: grpc.ServicerContext) -> pb.ListChangesResponse:
        if not re.fullmatch(r"[0-9]{0,18}", request.cursor):
            raise invalid_argument("the cursor is not one that ListChanges gave")
        return self._store.changes(
            int(request.cursor or 0), request.omit_text, request.only_videos, request.omit_videos
        )

    def Delete(self, request: pb.DeleteRequest, context: grpc.ServicerContext) -> pb.DeleteResponse:
        items: list[Item] = [*request.prerequisites, *request.objectives]
        items += (pb.Course(course_id=course_id) for course_id in request.course_ids)
        items += (pb.Video(video_id=video_id) for video_id in request.video_ids)
        items += (pb.Question(question_id=question_id) for question_id in request.question_ids)
        check_limit(len(items), MAX_ITEMS, "ids")
        return pb.DeleteResponse(deleted=self._store.delete(items))

    def _get(self, kind: type[Kind], item_id: str) -> Kind:
        if item := self._store.get(kind, [item_id]).get(item_id):
            return item
        raise not_found(f"there is no {kind.__name__.lower()} {item_id!r}")


def build(node: Node) -> Service:
    migrations = Path(__file__).parent / "migrations"
    database = Database.of_service(node, "catalog", CatalogSettings().database_url, migrations)
    return Service(CatalogServicer(CatalogStore(database)), add_CatalogServiceServicer_to_server, close=database.close)
