"""The pages' routes. A link's token stands in the path, so no cookie is needed and relative links keep it."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

import grpc
import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from waypost.catalog_mirror import CatalogMirror
from waypost.log_ingest.v1.log_ingest_pb2 import GetRevisionRequest, RecordEventsRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_guide.ab.assignment import Experiments
from waypost_guide.access import Grant, Keys
from waypost_guide.gateway.rpcs import as_json, parsed
from waypost_guide.pages import operator
from waypost_guide.pages.course import CourseTables
from waypost_guide.pages.learner import LearnerPage
from waypost_guide.pages.panels import Panel, Panels
from waypost_guide.pages.teacher import DISMISSED_DAYS, TeacherPage, heat_map
from waypost_guide.requests import endpoint, status_of
from waypost_registry.registry import Registry
from waypost_runtime.errors import not_found
from waypost_runtime.node import Node
from waypost_tables.options import Output
from waypost_tables.writing import write_into

_MOST_BYTES, _COURSE_SECONDS = 2**17, 60
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'",
    "Referrer-Policy": "no-referrer",  # The address is the credential.
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}

Answer = Callable[[Grant, Request, bytes], Response]


class Pages:
    def __init__(self, node: Node, keys: Keys, catalog: CatalogMirror, experiments: Experiments) -> None:
        self._channel, self._registry = node.channel, Registry(node.home)
        self._keys, self._catalog, self._experiments, self._panels = keys, catalog, experiments, Panels()
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader("waypost_guide.pages"), autoescape=True, undefined=jinja2.StrictUndefined
        )
        self._templates.filters |= {"percent": "{:.0%}".format, "count": "{:,.0f}".format, "clock": _clock}

    def close(self) -> None:
        self._panels.close()

    def routes(self) -> Iterator[BaseRoute]:
        table: list[tuple[str, str, str, Answer]] = [
            ("learner", "GET", "", self._learner),
            ("learner", "GET", "search", self._search),
            ("learner", "POST", "events", self._events),
            ("teacher", "GET", "", self._teacher),
            ("teacher", "GET", "timeline", self._timeline),
            ("teacher", "POST", "dismiss", self._dismiss),
            ("teacher", "GET", "{table}.csv", self._download),
            ("operator", "GET", "", self._operator),
        ]
        for role, method, path, answer in table:
            handle = endpoint(partial(self._admit, role), partial(_answered, answer), _MOST_BYTES, self._failed)
            yield Route(f"/{role}/{{token}}/{path}", handle, methods=[method])
        yield Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"), follow_symlink=True))

    def _admit(self, role: str, request: Request) -> Grant:
        return self._keys.grant(request.path_params["token"], role)

    def _page(self, name: str, status: int = 200, /, **values: Any) -> Response:
        waiting = any(isinstance(each, Panel) and each.pending for each in values.values())
        html = self._templates.get_template(f"{name}.html").render(waiting=waiting, **values)
        return HTMLResponse(html, status, _HEADERS)

    def _failed(self, error: grpc.RpcError) -> Response:
        status = status_of(error)
        return self._page(
            "message", status, text=error.details() if status < 500 else "This is not available just now."
        )

    def _learners_page(self, grant: Grant) -> LearnerPage:
        return LearnerPage(self._channel, self._catalog, grant, self._experiments.arms(grant.person_id))

    def _learner(self, grant: Grant, request: Request, body: bytes) -> Response:
        if "off" in (page := self._learners_page(grant)).arms:
            return self._switched_off()
        return self._page("learner", **self._panels.get(grant, page.panels(), 0))

    def _search(self, grant: Grant, request: Request, body: bytes) -> Response:
        if "off" in (page := self._learners_page(grant)).arms:
            return self._switched_off()
        query, personalise = request.query_params.get("q", "").strip(), "for_me" in request.query_params
        return self._page(
            "search", query=query, for_me=personalise, found=page.search(query, personalise) if query else None
        )

    def _switched_off(self) -> Response:
        return self._page("message", text="The guide is not switched on for you.")

    def _events(self, grant: Grant, request: Request, body: bytes) -> Response:
        results = LearnerPage(self._channel, self._catalog, grant).record(parsed(body, RecordEventsRequest))
        return Response(as_json(results), media_type="application/json", headers={"Access-Control-Allow-Origin": "*"})

    def _teacher(self, grant: Grant, request: Request, body: bytes) -> Response:
        page, makers = (
            TeacherPage(self._channel, self._catalog, grant),
            CourseTables(self._channel, self._catalog, grant.course_id).makers(),
        )
        try:
            erasures = LogIngestServiceStub(self._channel).GetRevision(GetRevisionRequest()).reset_revision
        except grpc.RpcError:
            erasures = None  # Nothing that is held may be shown, and the panels will say what is down.
        mastery = makers["mastery"]
        panels = self._panels.get(
            (grant.course_id, erasures), makers | {"mastery": lambda: heat_map(mastery())}, _COURSE_SECONDS
        )
        risks = panels["risk"].value
        course = self._catalog.courses.get(grant.course_id)
        flags = [] if risks is None else page.flags(risks)
        return self._page(
            "teacher", title=(course and course.title) or grant.course_id, flags=flags, days=DISMISSED_DAYS, **panels
        )

    def _timeline(self, grant: Grant, request: Request, body: bytes) -> Response:
        learner_id = request.query_params.get("learner", "")
        entries = TeacherPage(self._channel, self._catalog, grant).timeline(learner_id)
        return self._page("timeline", learner_id=learner_id, entries=entries)

    def _dismiss(self, grant: Grant, request: Request, body: bytes) -> Response:
        [learner_id, *_] = parse_qs(body.decode(errors="replace")).get("learner", [""])
        TeacherPage(self._channel, self._catalog, grant).dismiss(learner_id)
        return RedirectResponse("./", 303, _HEADERS)

    def _download(self, grant: Grant, request: Request, body: bytes) -> Response:
        makers, name = (
            CourseTables(self._channel, self._catalog, grant.course_id).makers(),
            request.path_params["table"],
        )
        if name not in makers:
            raise not_found("There is no such table.")
        write_into([makers[name]()], Output.csv, file := io.BytesIO())
        headers = _HEADERS | {"Content-Disposition": f'attachment; filename="{name}.csv"'}
        return Response(
            b"\xef\xbb\xbf" + file.getvalue(), media_type="text/csv", headers=headers
        )  # Excel needs the mark.

    def _operator(self, grant: Grant, request: Request, body: bytes) -> Response:
        return self._page("operator", **self._panels.get("operator", operator.panels(self._channel, self._registry), 0))


def _answered(answer: Answer, request: Request, body: bytes) -> Response:
    return answer(request.state.admitted, request, body)


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"
