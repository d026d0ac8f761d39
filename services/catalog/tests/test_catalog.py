import grpc
import pytest

from waypost.catalog.v1 import catalog_pb2 as pb
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost.catalog_mirror import CatalogMirror
from waypost_catalog import store
from waypost_catalog.importing.tables import import_table
from waypost_catalog.service import build
from waypost_tables.reading import open_table


@pytest.fixture
def channel(open_node, database_url, monkeypatch):
    monkeypatch.setenv("WAYPOST_CATALOG_DATABASE_URL", database_url)
    return open_node(catalog=build).channel


@pytest.fixture
def catalog(channel):
    return CatalogServiceStub(channel)


def video(video_id, *course_ids, **fields):
    return pb.Video(video_id=video_id, placements=[pb.Placement(course_id=each) for each in course_ids], **fields)


def upsert(catalog, *videos):
    return catalog.Upsert(pb.UpsertRequest(videos=videos)).changed


def get(catalog, video_id):
    return catalog.GetVideo(pb.GetVideoRequest(video_id=video_id)).video


def test_an_update_keeps_what_it_does_not_mention(catalog):
    assert upsert(catalog, video("v", "a", title="Loops", text="about loops", concepts=["for", "while"])) == 2
    assert upsert(catalog, video("v", "a", title="Loops")) == 0
    upsert(catalog, video("v", "b", title="", concepts=["loop"]))
    assert get(catalog, "v") == video("v", "a", "b", title="", text="about loops", concepts=["loop"])


@pytest.mark.parametrize(
    "bad", [video(""), video("w", duration=-1), video("w", clip_start=9, clip_end=3), video("w", "\0")]
)
def test_a_bad_video_fails_its_whole_call(catalog, bad):
    with pytest.raises(grpc.RpcError) as refusal:
        upsert(catalog, video("v"), bad)
    with pytest.raises(grpc.RpcError) as lookup:
        get(catalog, "v")
    assert (refusal.value.code(), lookup.value.code()) == (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.NOT_FOUND)


def test_a_mirror_follows_changes_and_deletions_across_pages(channel, catalog, monkeypatch):
    monkeypatch.setattr(store, "_PAGE_ITEMS", 2)
    mirror = CatalogMirror(channel)
    assert mirror.refresh() == ""
    upsert(catalog, video("only", "a"), video("shared", "a", "b", text="long"), video("loose"))
    cursor = mirror.refresh()
    assert (set(mirror.videos), set(mirror.courses)) == ({"only", "shared", "loose"}, {"a", "b"})
    assert mirror.refresh() == cursor

    assert catalog.Delete(pb.DeleteRequest(course_ids=["a"], video_ids=["seen only in events"])).deleted == 2
    mirror.refresh()
    assert mirror.videos == {"shared": video("shared", "b"), "loose": video("loose")}
    assert mirror.deleted_video_ids == {"only", "seen only in events"}

    upsert(catalog, video("only"))
    mirror.refresh()
    assert "only" in mirror.videos
    assert "only" not in mirror.deleted_video_ids


def test_a_table_has_a_row_for_each_course_that_holds_a_video(channel, catalog, tmp_path):
    (tmp_path / "videos.csv").write_text(
        "video_id,course_id,course_title,position,title,concepts,clip_start,clip_end,release_time\n"
        "007,a,Algebra,0,Sets,set;subset,,,2026-01-05\n"
        "007,b,Biology,4,,,,,\n"
        "8,a,,1,Backwards,,9,3,\n"
    )
    stored, rejects = import_table(channel, open_table(tmp_path / "videos.csv"))
    assert (stored, [line for line, _ in rejects]) == (2, [4])
    sets = get(catalog, "007")
    assert (sets.title, sets.concepts) == ("Sets", ["set", "subset"])
    assert [(place.course_id, place.position) for place in sets.placements] == [("a", 0), ("b", 4)]
    assert sets.placements[0].release_time.ToJsonString() == "2026-01-05T00:00:00Z"
    assert catalog.GetCourse(pb.GetCourseRequest(course_id="b")).course.title == "Biology"


def test_questions_prerequisites_and_objectives_are_mirrored_and_deleted(channel, catalog):
    edge, aim = pb.Prerequisite(concept="loop", requires="variable"), pb.Objective(course_id="a", text="Write " * 900)
    questions = [
        pb.Question(question_id="only", course_ids=["a"]),
        pb.Question(question_id="shared", course_ids=["a"], text="Why?", options=["x", "y"]),
        pb.Question(question_id="shared", placements=[pb.Placement(course_id="b")]),
    ]
    request = pb.UpsertRequest(questions=questions, prerequisites=[edge], objectives=[aim])
    assert [catalog.Upsert(request).changed for _ in range(2)] == [6, 0]
    mirror, videos_only = CatalogMirror(channel), CatalogMirror(channel, only_videos=True)
    assert mirror.refresh() == videos_only.refresh()
    assert (set(videos_only.courses), videos_only.questions) == ({"a", "b"}, {})
    assert (mirror.questions["shared"].course_ids, mirror.questions["shared"].text) == (["a", "b"], "")
    assert (mirror.prerequisites, list(mirror.objectives.values())) == ({("loop", "variable")}, [aim])

    assert catalog.Delete(pb.DeleteRequest(course_ids=["a"], prerequisites=[edge])).deleted == 4
    mirror.refresh()
    assert (set(mirror.questions), mirror.deleted_question_ids) == ({"shared"}, {"only"})
    assert (mirror.prerequisites, mirror.objectives) == (set(), {})
    shared = catalog.GetQuestion(pb.GetQuestionRequest(question_id="shared")).question
    assert (shared.course_ids, shared.text, shared.options) == (["b"], "Why?", ["x", "y"])


def test_annotating_touches_neither_teachers_fields_nor_deleted_items(catalog):
    upsert(catalog, video("v", "a", text="long", concepts=["loop"]), video("gone"))
    catalog.Delete(pb.DeleteRequest(video_ids=["gone"]))
    found = pb.Annotations(digest="1", links=[pb.ConceptLink(concept="array", confidence=1)])
    request = pb.AnnotateRequest(videos=dict.fromkeys(["v", "gone", "unknown"], found))
    assert [catalog.Annotate(request).changed for _ in range(2)] == [1, 0]
    upsert(catalog, video("v", "a", title="Loops"))
    assert get(catalog, "v") == video("v", "a", title="Loops", text="long", concepts=["loop"], annotations=found)
    with pytest.raises(grpc.RpcError, match="no video"):
        get(catalog, "gone")


def track(language, *texts):
    starts = [10 * at for at in range(len(texts))]
    return pb.Subtitles(language=language, starts=starts, ends=[start + 10 for start in starts], texts=texts)


def test_subtitles_are_replaced_by_language_and_rules_can_be_lifted(catalog):
    shut = pb.Placement(course_id="a", release_time={"seconds": 9}, restriction={"closed": True})
    upsert(catalog, pb.Video(video_id="v", placements=[shut], subtitles=[track("en", "a", "b"), track("fr", "c")]))
    lifted = pb.Placement(course_id="a", release_time={}, restriction={})
    upsert(catalog, pb.Video(video_id="v", placements=[lifted], subtitles=[track("fr"), track("en", "d")]))
    assert get(catalog, "v") == video("v", "a", subtitles=[track("en", "d")])


@pytest.mark.parametrize(
    ("stretches", "language", "text"),
    [
        ([(0, 16), (32, 40)], "", "one two four"),
        ([(20, 24), (20, 24), (21, 23)], "", ""),
        ([(27, 30), (20, 23)], "", "three"),
        ([(0, 99)], "de", "eins"),
        ([(0, 99)], "fr", "one two three four"),
        ([], "", ""),
    ],
)
def test_a_cue_is_watched_once_half_of_it_was_played(catalog, stretches, language, text):
    tracks = [track("en", "one", "two", "three", "four", "past the clip"), track("de-AT", "eins")]
    upsert(catalog, video("v", subtitles=tracks, clip_end=41), video("silent"))
    played = [pb.Stretch(start=start, end=end) for start, end in stretches]
    playbacks = [pb.Playback(video_id=video_id, stretches=played) for video_id in ("v", "silent", "unknown")]
    texts = catalog.GetWatchedTexts(pb.GetWatchedTextsRequest(playbacks=playbacks, language=language)).texts
    assert [each.text if each.HasField("text") else None for each in texts] == [text, None, None]
