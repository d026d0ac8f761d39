import time

import pytest

from waypost.log_ingest.v1.log_ingest_pb2 import EraseLearnerRequest, GetHistoryRequest
from waypost_guide.access import Grant, Keys
from waypost_guide.gateway.contracts import methods_by_path
from waypost_guide.pages.routes import Pages


def test_every_page_refuses_a_link_that_is_forged_expired_or_for_another_role(site):
    routes = [route for route in Pages(site.node, site.keys, None, None).routes() if "{token}" in route.path]
    assert len(routes) == 8
    for route in routes:
        role, soon = route.path.split("/")[1], int(time.time()) + 60
        others = [
            site.keys.token(Grant(other, "cs-1", "cs", (), soon))
            for other in {"learner", "teacher", "operator"} - {role}
        ]
        forged = Keys(b"another secret").token(Grant(role, "cs-1", "cs", (), soon))
        for token in [*others, forged, site.keys.token(Grant(role, "cs-1", "cs", (), soon - 61)), "x"]:
            response = site.http.request(
                "POST" if "POST" in route.methods else "GET", route.path.format(token=token, table="risk")
            )
            assert response.status_code == 403, route.path


def test_every_rpc_and_sender_endpoint_needs_its_key(site):
    token = site.link("teacher", "tina", "cs").split("/")[-2]
    for path in [*methods_by_path(), "/xapi/statements", "/caliper", "/sites/a/caliper"]:
        for key in ("", "admin-wrong", token):
            assert site.http.post(path, json={}, headers={"Authorization": f"Bearer {key}".strip()}).status_code == 401
        for_senders = not path.startswith("/v1/") or path.endswith("/RecordEvents")
        assert (site.post(path, {}, "ingest").status_code != 401) == for_senders, path


def test_a_learner_writes_only_their_own_playback(site):
    url = site.link("learner", "ann", "cs") + "events"
    beat = {"kind": "EVENT_KIND_HEARTBEAT", "learner_id": "bob", "course_id": "maths", "video_id": "cs0", "position": 3}
    assert site.http.post(url, json={"events": [beat]}).status_code == 200
    history = site.client.log_ingest.GetHistory
    assert [each.course_id for each in history(GetHistoryRequest(learner_id="ann")).viewings] == ["cs"]
    assert not history(GetHistoryRequest(learner_id="bob")).viewings
    for body in (
        {"events": [{"kind": "EVENT_KIND_ALIAS", "alias": "bob"}]},
        {"events": [beat], "source": "x"},
        {"documents": ["{}"]},
    ):
        assert site.http.post(url, json=body).status_code == 400
    assert site.http.post(url, content=b" " * 200_000).status_code == 413


def test_a_learner_sees_only_their_own_data(site):
    url = site.link("learner", "cs-1")
    page = site.page(url + "?learner=maths-0&learner_id=maths-0")
    assert "search?q=Loops" in page
    assert "search?q=Proofs" not in page
    assert "lms.example/maths" not in site.page(site.link("learner", "cs-1", "cs") + "search?q=time+complexity")


@pytest.mark.parametrize("table", ["", "risk.csv", "mastery.csv", "questions.csv", "videos.csv", "quality.csv"])
def test_a_teacher_sees_only_their_course(site, table):
    text = site.page(site.link("teacher", "tina", "cs") + table + "?course=maths")
    assert "cs" in text
    assert not any(word in text for word in ("maths", "Proofs", "Limits"))


def test_a_teacher_reaches_no_learner_of_another_course_and_no_erased_one(site):
    url = site.link("teacher", "tina", "cs")
    site.client.record({"kind": "EVENT_KIND_VIEW", "learner_id": "cs-1", "video_id": "maths3"})
    timeline = site.page(url + "timeline?learner=cs-1")
    assert ("Loops" in timeline, "Proofs" in timeline) == (True, False)
    assert site.http.get(url + "timeline?learner=maths-1").status_code == 404
    assert site.http.post(url + "dismiss", data={"learner": "maths-1"}).status_code == 404
    assert ">cs-1<" in site.page(url)
    site.client.log_ingest.EraseLearner(EraseLearnerRequest(learner_id="cs-1"))
    assert ">cs-1<" not in site.page(url)
