import re
from pathlib import Path

import grpc

from waypost.catalog.v1 import catalog_pb2 as pb
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceServicer, add_CatalogServiceServicer_to_server
from waypost_catalog.settings import CatalogSettings
from waypost_catalog.store import CatalogStore
from waypost_runtime.errors import check_limit, invalid_argument, not_found
from waypost_runtime.methods import Service
from waypost_runtime.node import Node
from waypost_storage.database import Database

MAX_ITEMS = 10_000


class CatalogServicer(CatalogServiceServicer):
    def __init__(self, store: CatalogStore) -> None:
        self._store = store

    def Upsert(self, request: pb.UpsertRequest, context: grpc.ServicerContext) -> pb.UpsertResponse:
        check_limit(len(request.courses) + len(request.videos), MAX_ITEMS, "items")
        return pb.UpsertResponse(changed=self._store.upsert(request.courses, request.videos))

    def GetCourse(self, request: pb.GetCourseRequest, context: grpc.ServicerContext) -> pb.GetCourseResponse:
        if course := self._store.get(pb.Course, request.course_id):
            return pb.GetCourseResponse(course=course)
        raise not_found(f"there is no course {request.course_id!r}")

    def GetVideo(self, request: pb.GetVideoRequest, context: grpc.ServicerContext) -> pb.GetVideoResponse:
        if video := self._store.get(pb.Video, request.video_id):
            return pb.GetVideoResponse(video=video)
        raise not_found(f"there is no video {request.video_id!r}")

    def ListChanges(self, request: pb.ListChangesRequest, context: grpc.ServicerContext) -> pb.ListChangesResponse:
        if not re.fullmatch(r"[0-9]{0,18}", request.cursor):
            raise invalid_argument("the cursor is not one that ListChanges gave")
        return self._store.changes(int(request.cursor or 0), request.omit_text)

    def Delete(self, request: pb.DeleteRequest, context: grpc.ServicerContext) -> pb.DeleteResponse:
        check_limit(len(request.course_ids) + len(request.video_ids), MAX_ITEMS, "ids")
        return pb.DeleteResponse(deleted=self._store.delete(request.course_ids, request.video_ids))


def build(node: Node) -> Service:
    migrations = Path(__file__).parent / "migrations"
    database = Database.of_service(node, "catalog", CatalogSettings().database_url, migrations)
    return Service(CatalogServicer(CatalogStore(database)), add_CatalogServiceServicer_to_server, close=database.close)
