import json

from waypost_guide.gateway.contracts import methods_by_path

STATEMENT = {
    "actor": {"account": {"homePage": "https://lms.example", "name": "ann"}},
    "verb": {"id": "http://adlnet.gov/expapi/verbs/answered"},
    "object": {"id": "https://lms.example/questions/q1"},
    "result": {"success": True},
    "timestamp": "2026-03-01T10:00:00Z",
}


def test_rpcs_answer_as_json_with_grpcs_statuses(site):
    answer = site.post("/v1/pal/Recommend", {"learner_id": "cs-1", "top": 1}).json()
    assert (answer["recommendations"][0]["video_id"], answer["model_version"]) == ("cs2", "pal-1")
    lines = site.post("/v1/pal/RecommendMany", {"all_learners": True}).text.splitlines()
    assert sum(len(json.loads(line)["learners"]) for line in lines) == 60
    assert site.post("/v1/log_ingest/ImportEvents", [{"file": "empty"}]).json()["recorded"] == "0"
    refusals = [
        ("Recommend", {"lerner_id": "x"}),
        ("Recommend", []),
        ("RecommendMany", {}),
        ("Recommend", {"learner_id": "x", "model_version": "pal-9"}),
    ]
    assert [site.post(f"/v1/pal/{method}", body).status_code for method, body in refusals] == [400, 400, 400, 404]


def test_openapi_describes_every_rpc_and_all_that_it_refers_to(site):
    response = site.http.get("/openapi.json")
    paths, schemas = response.json()["paths"], response.json()["components"]["schemas"]
    assert paths.keys() == methods_by_path().keys() >= {"/v1/guide/Search", "/v1/enricher/CatchUp"}
    assert {part.partition('"')[0] for part in response.text.split("#/components/schemas/")[1:]} == schemas.keys()
    assert schemas["waypost.pal.v1.Filter"]["properties"]["group_ids"] == {"type": "array", "items": {"type": "string"}}


def test_an_xapi_sender_needs_no_change_and_may_retry(site, waypost):
    login = ("any", site.keys.api_key("ingest"))
    first, again = (site.http.post("/sites/moodle/xapi/statements", json=[STATEMENT], auth=login) for _ in range(2))
    assert (first.json(), first.headers["X-Experience-API-Version"]) == (again.json(), "1.0.3")
    later = STATEMENT | {"timestamp": "2026-03-02T10:00:00Z"}
    put = site.http.put(
        "/sites/moodle/xapi/statements?statementId=6690e6c9-3ef0-4ed3-8b37-7f3964730bee", json=later, auth=login
    )
    parts = f"--b\r\nContent-Type: application/json\r\n\r\n{json.dumps(STATEMENT)}\r\n--b\r\n\r\nattached\r\n--b--"
    attached = site.http.post(
        "/sites/moodle/xapi/statements",
        content=parts,
        auth=login,
        headers={"Content-Type": "multipart/mixed; boundary=b"},
    )
    assert (put.status_code, attached.json()) == (204, first.json())
    assert len(waypost.rows("export", "answers", "--learner", "moodle:ann")) == 2
    assert site.http.post("/xapi/statements", content="{", auth=login).status_code == 400
    assert site.http.post("/xapi/statements", content='{"id": NaN}', auth=login).status_code == 200
    asks = {"Origin": "https://lms.example", "Access-Control-Request-Method": "PUT"}
    assert site.http.options("/xapi/statements", headers=asks).headers["Access-Control-Allow-Origin"] == "*"


def test_a_caliper_envelope_is_recorded(site, waypost):
    event = {
        "@context": "http://purl.imsglobal.org/ctx/caliper/v1p1",
        "id": "urn:uuid:956b4a02-8de0-4991-b8c5-b6eebb6b4cab",
        "type": "MediaEvent",
        "actor": {"id": "https://lms.example/users/554433", "type": "Person"},
        "action": "Started",
        "object": {"id": "https://lms.example/videos/intro", "type": "VideoObject"},
        "eventTime": "2026-03-01T10:00:00.000Z",
    }
    envelope = {"sensor": "https://lms.example", "dataVersion": event["@context"], "data": [event]}
    assert site.post("/caliper", envelope, "ingest").status_code == 200
    assert len(waypost.rows("export", "behaviours", "--until", "2026-03-01")) == 1
