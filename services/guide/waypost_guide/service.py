import threading
import time
from contextlib import suppress

import grpc

from waypost.guide.v1 import guide_pb2 as pb
from waypost.guide.v1.guide_pb2_grpc import GuideServiceServicer, add_GuideServiceServicer_to_server
from waypost_guide.ab.assignment import Experiments
from waypost_guide.access import Grant, Keys
from waypost_guide.search.index import Indexer
from waypost_guide.search.searching import MOST_HITS, Searcher
from waypost_guide.settings import GuideSettings
from waypost_guide.web import WebServer
from waypost_runtime.errors import check_limit, invalid_argument
from waypost_runtime.methods import Service
from waypost_runtime.node import Node

DEFAULT_TOP, MAX_QUERY, MAX_GROUPS = 10, 500, 100
DEFAULT_MINUTES, MAX_MINUTES = 60, 1440
_ROLES = {pb.ROLE_LEARNER: "learner", pb.ROLE_TEACHER: "teacher", pb.ROLE_OPERATOR: "operator"}
_INDEX_SECONDS = 5


class GuideServicer(GuideServiceServicer):
    def __init__(self, channel: grpc.Channel, searcher: Searcher, experiments: Experiments, web: WebServer) -> None:
        self._channel, self._searcher, self._experiments, self._web = channel, searcher, experiments, web

    def Search(self, request: pb.SearchRequest, context: grpc.ServicerContext) -> pb.SearchResponse:
        check_limit(len(request.query), MAX_QUERY, "characters in a query")
        if not request.query.strip() or not 0 <= request.top <= MOST_HITS:
            raise invalid_argument(f"give a query, and a top from 1 to {MOST_HITS}")
        if request.personalise and not request.learner_id:
            raise invalid_argument("personalise needs a learner_id")
        return self._searcher.search(request, request.top or DEFAULT_TOP)

    def CreateLink(self, request: pb.CreateLinkRequest, context: grpc.ServicerContext) -> pb.CreateLinkResponse:
        check_limit(len(request.group_ids), MAX_GROUPS, "groups")
        if request.role not in _ROLES or not 0 <= request.minutes <= MAX_MINUTES:
            raise invalid_argument(f"give a role, and from 1 to {MAX_MINUTES:,} minutes")
        if request.role != pb.ROLE_OPERATOR and not request.person_id:
            raise invalid_argument("person_id is missing")
        if request.role == pb.ROLE_TEACHER and not request.course_id:
            raise invalid_argument("a teacher's link needs a course_id")
        expires, role = int(time.time()) + 60 * (request.minutes or DEFAULT_MINUTES), _ROLES[request.role]
        token = self._web.keys.token(
            Grant(role, request.person_id, request.course_id, tuple(request.group_ids), expires)
        )
        response = pb.CreateLinkResponse(url=f"{self._web.url}/{role}/{token}/")
        response.expire_time.seconds = expires
        return response

    def Assign(self, request: pb.AssignRequest, context: grpc.ServicerContext) -> pb.AssignResponse:
        if not request.learner_id:
            raise invalid_argument("learner_id is missing")
        return pb.AssignResponse(arm=self._experiments.assign(request.experiment, request.learner_id))

    def GetReport(self, request: pb.GetReportRequest, context: grpc.ServicerContext) -> pb.GetReportResponse:
        from waypost_guide.ab.report import report  # SciPy's statistics take half a second to import.

        return report(self._channel, request)


def build(node: Node) -> Service:
    settings, indexer = GuideSettings(), Indexer(node.channel)
    searcher, experiments = Searcher(node.channel, indexer), Experiments(node.channel, settings.experiments)
    web = WebServer(node, settings, Keys.of(node.home, settings), indexer.catalog, experiments)

    def keep_index(stopping: threading.Event) -> None:
        """So that a search seldom waits for it. A search reports whatever fails here."""
        while not stopping.wait(_INDEX_SECONDS):
            with suppress(grpc.RpcError):
                if indexer.catalog.refresh() and indexer.catalog.videos:
                    searcher.index()

    def close() -> None:
        indexer.close()
        web.close()

    servicer = GuideServicer(node.channel, searcher, experiments, web)
    return Service(servicer, add_GuideServiceServicer_to_server, [web.serve, keep_index], web.listen, close)
