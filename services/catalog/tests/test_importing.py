import pytest

from waypost.access import can_open
from waypost.catalog.v1 import catalog_pb2 as pb
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost_catalog.importing.markup import lines_of, parse_html
from waypost_catalog.importing.objectives import stated_objectives
from waypost_tables.reading import open_table


def srt(text):
    return f"1\n00:00:01,000 --> 00:00:02,000\n{text}\n"


def tracks(mirror):
    return {key: [(track.language, *track.texts) for track in video.subtitles] for key, video in mirror.videos.items()}


def load_subtitles(site, names, folder="subtitles", **options):
    path = site.write({name: srt(name) for name in names}, folder)
    return site.importer(**options).subtitles([path / name for name in names])


def test_a_table_takes_subtitles_from_its_own_folder_only(site, tmp_path, capsys):
    (tmp_path / "private.srt").write_text(srt("private"))
    table = "video_id,subtitles\na,subs\\a.srt; subs/a.pt_br.srt\nb,../private.srt\nc,missing.srt\n"
    path = site.write({"videos.csv": table, "subs/a.srt": srt("Hi"), "subs/a.pt_br.srt": srt("Oi")})
    assert not site.importer().table(open_table(path / "videos.csv"))
    assert tracks(site.mirror()) == {"a": [("", "Hi"), ("pt-BR", "Oi")], "b": [], "c": []}
    assert "not inside the table's folder" in capsys.readouterr().err


def test_a_table_sets_and_lifts_access_rules(site):
    def load(rows):
        path = site.write({"videos.csv": f"video_id,course_id,release_time,hidden,access_groups\n{rows}"})
        assert site.importer().table(open_table(path / "videos.csv"))
        return {key: can_open(*video.placements, 10**9, ["x"]) for key, video in site.mirror().videos.items()}

    assert load("a,c,,yes,\nb,c,,,x;y\nc,c,,,y\nd,,2030-01-01,,") == {"a": False, "b": True, "c": False, "d": False}
    assert load("a,c,,no,\nc,c,,,\nd,c,,,") == {"a": True, "b": True, "c": True, "d": False}


@pytest.mark.parametrize(("column", "value"), [("hidden", "yes"), ("release_time", "2030-01-01")])
def test_a_rule_without_a_course_holds_in_every_course_and_lifts_no_other_rule(site, column, value):
    for_members = pb.Placement(course_id="c", restriction={"groups": [{"group_ids": ["members"]}]})
    videos = [pb.Video(video_id=name, placements=[for_members, {"course_id": "d"}]) for name in "ab"]
    CatalogServiceStub(site.channel).Upsert(pb.UpsertRequest(videos=videos))
    path = site.write({"videos.csv": f"video_id,{column}\na,{value}\nb,\n"})
    assert site.importer().table(open_table(path / "videos.csv"))
    opened = {key: [can_open(place, 10**9) for place in each.placements] for key, each in site.mirror().videos.items()}
    assert opened == {"a": [False, False], "b": [False, True]}


def test_the_rows_of_one_question_add_up(site):
    path = site.write({"q.csv": "question_id,course_id,concepts\nq,a,set\nq,b,linked\xa0list;set\n"})
    assert site.importer().table(open_table(path / "q.csv"))
    question = site.mirror().questions["q"]
    assert (question.course_ids, question.concepts) == (["a", "b"], ["set", "linked list"])


def test_subtitle_files_find_their_videos_by_id_youtube_id_or_title(site):
    videos = [pb.Video(video_id="v1"), pb.Video(video_id="v2", fingerprint="youtube:abcdefghijk")]
    videos += [pb.Video(video_id="v3", title="What is a Loop?", placements=[{"course_id": "c"}])]
    CatalogServiceStub(site.channel).Upsert(pb.UpsertRequest(videos=videos))
    names = ["v1-es.srt", "Talk [abcdefghijk].en.vtt", "03_what-is-a-loop.srt", "misnamed.srt"]
    assert not load_subtitles(site, names)
    expected = {"v1": [("es", names[0])], "v2": [("en", names[1])], "v3": [("", names[2])]}
    assert tracks(site.mirror()) == expected
    assert not load_subtitles(site, ["What is a loop.srt"], "another course")
    assert tracks(site.mirror()) == expected


def test_a_folder_of_subtitles_becomes_a_course(site):
    names = ["w2/intro.srt", "w1/10_node.js.srt", "w1/intro.de.srt", "w1/intro.en.srt", "w1/9-intro-to-ml.srt"]
    assert load_subtitles(site, names, course_id="c")
    mirror = site.mirror()
    ordered = sorted(mirror.videos.values(), key=lambda video: video.placements[0].position)
    assert [(video.video_id, video.title, video.placements[0].chapter) for video in ordered] == [
        ("9-intro-to-ml", "Intro to ml", "w1"),
        ("10_node.js", "Node.js", "w1"),
        ("w1/intro", "Intro", "w1"),
        ("w2/intro", "Intro", "w2"),
    ]
    assert [track.language for track in ordered[2].subtitles] == ["en", "de"]
    assert load_subtitles(site, names, course_id="c")
    assert site.mirror().cursor == mirror.cursor


@pytest.mark.parametrize(
    ("title", "page", "objectives"),
    [
        ("Objectives", "<ul><li><p>Sort</p></li><li>Search</li></ul>", ["Sort", "Search"]),
        ("", "<p>After this week, you should be able to:<br>• Sort<br>• Search</p><p>Enjoy</p>", ["Sort", "Search"]),
        ("", "<h3>学习目标：</h3><p>1、掌握排序；</p><p>2、理解查找</p>", ["掌握排序", "理解查找"]),
        ("", "<p>The objective function has two parts:</p><ul><li>loss</li></ul>", []),
        ("", "<h2>Goals</h2><p>Many.</p><p>You need:</p><ul><li>a pen</li></ul>", []),
    ],
)
def test_objectives_are_the_lists_that_say_so(title, page, objectives):
    assert list(stated_objectives(title, lines_of(parse_html(page)))) == objectives
