import json
from html import escape

import pytest

from waypost.access import can_open
from waypost.catalog.v1 import catalog_pb2 as pb
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub

COURSE = "course-v1:Org+CS+2026"
JANUARY, MARCH = 1767225600, 1772323200
SRT = "1\n00:00:01,000 --> 00:00:02,000\nBefore the clip\n\n2\n00:01:10,000 --> 00:01:12,000\n{}\n"
PROBLEM = """<problem display_name="Check"><script>secret = 1</script><multiplechoiceresponse>
<label>Which loop tests its condition <b>last</b>?</label><choicegroup>
<choice correct="true">do <choicehint>Right!</choicehint></choice><choice correct="false">while</choice></choicegroup>
<solution><p>It is do.</p></solution></multiplechoiceresponse>
<optionresponse><optioninput options="('a, b','c')" correct="c"/></optionresponse></problem>"""


def video(name, **settings):
    written = (f'{key}="{escape(json.dumps(value))}"' for key, value in settings.items())
    return f'<video url_name="{name}" display_name="Video" {" ".join(written)}/>'


def olx(unit, run="2026", chapter="", sequential="", **policy):
    return {
        "course.xml": f'<course url_name="{run}" org="Org" course="CS"/>',
        f"course/{run}.xml": '<course display_name="CS" start="&quot;2026-01-01T00:00:00Z&quot;">'
        '<chapter url_name="c"/></course>',
        f"policies/{run}/policy.json": json.dumps({f"course/{run}": policy}),
        "chapter/c.xml": f'<chapter display_name="Week 1" {chapter}><sequential url_name="s"/></chapter>',
        "sequential/s.xml": f'<sequential {sequential}><vertical display_name="Loops">{unit}</vertical></sequential>',
    }


def place(mirror, video_id):
    return mirror.videos[video_id].placements[0]


@pytest.mark.parametrize("name", ["course", "course.tar.gz", "course.zip"])
def test_a_course_gives_videos_transcripts_problems_and_objectives(site, name):
    unit = video("v", transcripts={"en": "en.srt", "fr": "fr.srt"}, start_time="00:01:05", end_time="00:02:00")
    unit += '<problem url_name="p"/><html url_name="h"/>' + video("old", youtube_id_1_0="abcdefghijk")
    files = olx(unit, sequential='graded="true"', language="fr", learning_info=["Write loops"]) | {
        "problem/p.xml": PROBLEM,
        "html/h.xml": '<html filename="page"/>',
        "html/page.html": "<h2>Learning objectives</h2><p>Today:</p><ul><li>Trace a loop;</li></ul>"
        "<p>Bring</p><ul><li>a pen</li></ul>",
        "static/en.srt": SRT.format("Hello"),
        "static/fr.srt": SRT.format("Bonjour"),
        "static/subs_abcdefghijk.srt.sjson": '{"start": [0], "end": [900], "text": ["Hi"]}',
        "drafts/vertical/d.xml": f"<vertical>{video('draft')}</vertical>",
    }
    top = "" if name == "course" else "export/"
    mirror = site.load({top + file: data for file, data in files.items()}, name, site_url="https://lms.test/")
    loops, question = mirror.videos["v"], mirror.questions["p"]
    assert (set(mirror.videos), loops.title, loops.clip_start, loops.clip_end) == ({"v", "old"}, "Loops", 65, 120)
    assert [(track.language, *track.texts) for track in loops.subtitles] == [("fr", "Bonjour"), ("en", "Hello")]
    assert mirror.videos["old"].subtitles[0].texts == ["Hi"]
    assert place(mirror, "v").url == f"https://lms.test/courses/{COURSE}/jump_to_id/v"
    assert (question.text, question.options) == ("Which loop tests its condition last?", ["do", "while", "a, b", "c"])
    assert (question.video_id, question.test_id, question.unit) == ("v", "s", place(mirror, "v").unit)
    assert set(mirror.objectives) == {(COURSE, "Write loops"), (COURSE, "Trace a loop")}
    if name == "course":
        site.load_damaged(files)


def test_dates_and_restrictions_add_up(site):
    unit = (
        video("plain") + video("staff", visible_to_staff_only=True) + video("paid", group_access={"50": [2], "7": []})
    )
    unit += f"<library_content>{video('drawn')}{video('drawn too')}</library_content>"
    arms = escape(json.dumps({"1": "block-v1:Org+CS+2026+type@video+block@arm"}))
    unit += f'<split_test user_partition_id="9" group_id_to_child="{arms}">{video("arm")}</split_test>'
    files = olx(unit, chapter='start="2026-03-01T00:00Z"', sequential='hide_after_due="true" due="2026-04-01T00:00Z"')
    mirror = site.load(files)

    def open_to(now, *groups):
        return {video_id for video_id in mirror.videos if can_open(place(mirror, video_id), now, groups)}

    assert open_to(MARCH - 1) == open_to(MARCH + 31 * 86400) == set()
    assert (open_to(MARCH), open_to(MARCH, "50:2", "9:1")) == ({"plain"}, {"plain", "paid", "arm"})
    mirror = site.load(files | {"policies/2026/policy.json": '{"course/2026": {"self_paced": true}}'})
    assert (open_to(JANUARY - 1), open_to(JANUARY), open_to(MARCH * 2)) == (set(), {"plain"}, {"plain"})


def test_importing_again_closes_what_the_course_dropped_and_keeps_what_teachers_added(site):
    first = olx(video("kept") + video("dropped"), learning_info=["Old aim", "Their aim"])
    own = pb.UpsertRequest(
        videos=[
            pb.Video(video_id=name, concepts=["loop"], placements=[{"course_id": COURSE}])
            for name in ("own", "dropped")
        ],
        objectives=[pb.Objective(course_id=COURSE, text="Their aim")],
    )
    CatalogServiceStub(site.channel).Upsert(own)
    cursor = site.load(first, site_url="https://lms.test").cursor
    assert site.load(first).cursor == cursor

    mirror = site.load(olx(video("kept")))
    assert {name for name in mirror.videos if can_open(place(mirror, name), MARCH)} == {"kept", "own"}
    assert (mirror.videos["dropped"].concepts, list(mirror.objectives)) == (["loop"], [(COURSE, "Their aim")])
    assert can_open(place(site.load(first), "dropped"), MARCH)


def test_a_rerun_shares_videos_under_its_own_urls(site):
    site.load(olx(video("v") + video("first only")))
    mirror = site.load(olx(video("v"), run="2027"), course_id="Org/CS/2027")
    assert [each.url for each in mirror.videos["v"].placements] == [
        f"/courses/{COURSE}/jump_to_id/v",
        "/courses/Org/CS/2027/jump_to_id/v",
    ]
    assert can_open(place(mirror, "first only"), MARCH)


def test_a_broken_block_is_reported_and_closes_nothing(site, capsys):
    site.load(olx(video("a") + video("b")))
    mirror = site.load(olx(video("a") + '<video url_name="b"/>') | {"video/b.xml": "<video"}, clean=False)
    assert "video/b.xml is not well-formed" in capsys.readouterr().err
    assert can_open(place(mirror, "b"), MARCH)
