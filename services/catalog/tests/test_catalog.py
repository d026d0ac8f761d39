import grpc
import pytest

from waypost.catalog.v1 import catalog_pb2 as pb
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost.catalog_mirror import CatalogMirror
from waypost_catalog import store
from waypost_catalog.importing import import_table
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
    "bad", [video(""), video("w", duration=-1), video("w", clip_start=9, clip_end=3), video("w", "")]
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
