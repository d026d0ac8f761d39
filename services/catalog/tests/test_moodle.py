import json
from html import escape

import pytest

from waypost.access import can_open
from waypost.catalog.v1 import catalog_pb2 as pb
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub

NULL = "$@NULL@$"
NOW = 1_800_000_000
BY_VIEWING = {"completion": 2, "completionview": 1, "completiongradeitemnumber": NULL}
SUMMARY = "By the end of the course you will be able to explain waves."
LINK = "<externalurl>https://www.youtube.com/watch?v=abcdefghijk</externalurl>"


def fields(**values):
    texts = {name: json.dumps(value) if isinstance(value, dict) else str(value) for name, value in values.items()}
    return "".join(f"<{name}>{escape(text)}</{name}>" for name, text in texts.items())


def module(module_id, kind="page", body="", section=1, name="Waves", **settings):
    return module_id, kind, fields(name=name) + body, section, {"visible": 1, "availability": NULL} | settings


def backup(*modules, course_id=7, kind="course", sections=None):
    sections = sections or {1: {}}
    files, activities, listed = {}, "", ""
    for module_id, name, body, section, settings in modules:
        folder = f"activities/{name}_{module_id}"
        activities += (
            f"<activity>{fields(moduleid=module_id, sectionid=section, modulename=name, directory=folder)}</activity>"
        )
        files[f"{folder}/module.xml"] = f'<module id="{module_id}">{fields(**settings)}</module>'
        files[f"{folder}/{name}.xml"] = f'<activity contextid="9{module_id}"><{name}>{body}</{name}></activity>'
    for section, settings in sections.items():
        folder = f"sections/section_{section}"
        listed += (
            f"<section>{fields(sectionid=section, directory=folder, parentcmid=settings.get('parent', ''))}</section>"
        )
        files[f"{folder}/section.xml"] = f"<section>{fields(**{'number': section, 'name': NULL} | settings)}</section>"
    about = fields(
        original_wwwroot="https://moodle.test",
        original_course_id=course_id,
        original_course_fullname="Physics",
        original_course_shortname=f"PHY{course_id}",
        original_course_enddate=0,
    )
    return files | {
        "moodle_backup.xml": f"<moodle_backup><information>{about}"
        f"<details><detail><type>{kind}</type></detail></details>"
        f"<contents><activities>{activities}</activities><sections>{listed}</sections></contents>"
        "</information></moodle_backup>",
        "course/course.xml": f"<course>{fields(visible=1, summary=SUMMARY)}</course>",
        "groups.xml": '<groups><group id="3"/><group id="4"/><groupings><grouping id="8"><grouping_groups>'
        "<grouping_group><groupid>4</groupid></grouping_group></grouping_groups></grouping></groupings></groups>",
    }


def question(question_id, kind, text, *answers):
    choices = "".join(f"<answer>{fields(answertext=answer)}</answer>" for answer in answers)
    plugin = f"<plugin_qtype_{kind}_question><answers>{choices}</answers></plugin_qtype_{kind}_question>"
    own = fields(qtype=kind, questiontext=text)
    return f'<questions><question id="{question_id}">{own}{plugin}</question></questions>'


@pytest.mark.parametrize("name", ["backup.mbz.gz", "backup.mbz.zip", "unpacked"])
def test_modules_keep_their_ids_and_bring_their_subtitles(site, name):
    page = '<p>Crests and troughs</p><video><track src="@@PLUGINFILE@@/my%20talk.vtt" srclang="de">Old browser</video>'
    chapters = "".join(
        f"<chapter>{fields(content=text, hidden=hidden)}</chapter>" for text, hidden in [("Seen", 0), ("Not", 1)]
    )
    files = backup(
        module(34, body=fields(content=page)),
        module(35, "book", f"<chapters>{chapters}</chapters>"),
        module(36, "forum"),
    ) | {
        "files.xml": f"<files><file>{fields(contenthash='ab12', contextid=934, filename='my talk.vtt')}</file></files>",
        "files/ab/ab12": "WEBVTT\n\n00:01.000 --> 00:02.000\nHallo\n",
    }
    mirror = site.load(files, name)
    waves = mirror.videos["34"]
    assert {key: video.text for key, video in mirror.videos.items()} == {"34": "Crests and troughs", "35": "Seen"}
    assert (waves.title, waves.subtitles[0].language, waves.subtitles[0].texts) == ("Waves", "de", ["Hallo"])
    assert (waves.placements[0].chapter, waves.placements[0].url) == (
        "Section 1",
        "https://moodle.test/mod/page/view.php?id=34",
    )
    assert (mirror.courses["7"], list(mirror.objectives)) == (
        pb.Course(course_id="7", title="Physics"),
        [("7", "Explain waves.")],
    )


def test_questions_are_named_as_in_the_grades_report(site):
    def entry(number):
        return f"<question_reference>{fields(questionbankentryid=number, version=NULL)}</question_reference>"

    versions = "".join(
        f"<question_versions>{fields(version=at, status=status)}"
        f"{question(at, 'multichoice', status + str(at), '<p>a</p>', 'b')}</question_versions>"
        for at, status in enumerate(["ready", "ready", "draft"], 1)
    )
    bank = f'<question_bank_entry id="5"><question_version>{versions}</question_version></question_bank_entry>'
    bank += question(20, "description", "Read on") + question(21, "shortanswer", "Unit of pitch?", "hertz")
    slots = {2: entry(5), 1: fields(questionid=20), 3: "<question_set_reference/>", 4: fields(questionid=21)}
    instances = "".join(f"<question_instance>{fields(slot=at)}{slot}</question_instance>" for at, slot in slots.items())
    quiz = module(
        40, "quiz", f"{fields(timeopen=NOW)}<question_instances>{instances}</question_instances>", name="Week 1: sound"
    )
    files = backup(quiz) | {"questions.xml": f"<question_categories>{bank}</question_categories>"}
    questions = site.load(files).questions
    assert {key: (each.text, *each.options) for key, each in questions.items()} == {
        "PHY7-Week 1 sound:Q1": ("ready2", "a", "b"),
        "PHY7-Week 1 sound:Q2": ("",),
        "PHY7-Week 1 sound:Q3": ("Unit of pitch?",),
    }
    assert {each.placements[0].release_time.seconds for each in questions.values()} == {NOW}
    site.load_damaged(files)


LATER, GROUP = {"type": "date", "d": ">=", "t": NOW + 1}, {"type": "group", "id": 3}
GRADE = {"type": "grade", "id": 1, "min": 50}


@pytest.mark.parametrize(
    ("op", "conditions", "opens_with"),
    [
        ("&", [], {}),
        ("&", [LATER], {"now": NOW + 1}),
        ("!&", [LATER], {}),
        ("&", [LATER, GROUP], {"now": NOW + 1, "group_ids": ["3"]}),
        ("|", [GROUP, {"type": "grouping", "id": 8}], {"group_ids": ["4"]}),
        ("|", [GRADE, {"op": "&", "c": [{"type": "group"}]}], {"group_ids": ["4"]}),
        ("&", [{"type": "completion", "cm": -1, "e": 1}], {"watched": ["2"]}),
        ("&", [{"type": "completion", "cm": 1, "e": 1}], None),
        ("!|", [LATER, GROUP], None),
        ("&", [GRADE], None),
        ("&", [{"type": "date"}], None),
    ],
)
def test_conditions_never_open_more_than_moodle_does(site, op, conditions, opens_with):
    modules = module(1, completion=1), module(2, **BY_VIEWING), module(3, availability={"op": op, "c": conditions})
    place = site.load(backup(*modules)).videos["3"].placements[0]
    if opens_with is None:
        assert place.restriction.closed
    else:
        assert can_open(place, **{"now": NOW} | opens_with)
        assert can_open(place, NOW) == (not opens_with)


def test_a_section_restricts_its_subsections(site):
    sections = {
        1: {"availabilityjson": {"op": "&", "c": [GROUP]}, "name": "Light"},
        2: {"parent": 5},
        3: {"visible": 0},
    }
    videos = site.load(
        backup(module(5, "subsection"), module(6, section=2), module(7, section=3), sections=sections)
    ).videos
    inner = videos["6"].placements[0]
    assert (inner.chapter, can_open(inner, NOW), can_open(inner, NOW, ["3"])) == ("Light", False, True)
    assert videos["7"].placements[0].restriction.closed


def test_a_rerun_with_new_ids_inherits_from_the_first_run(site):
    site.load(backup(module(1, "url", LINK), module(2)))
    CatalogServiceStub(site.channel).Upsert(pb.UpsertRequest(videos=[pb.Video(video_id="1", concepts=["wave"])]))
    site.load(backup(module(11, "url", LINK), module(12), course_id=8))
    site.load(backup(module(21, "url", LINK), course_id=9))
    videos = site.load(backup(module(1, "url", LINK), module(2))).videos
    inherited = {key: (video.original_id, *video.concepts) for key, video in videos.items()}
    assert inherited == {"1": ("", "wave"), "2": ("",), "11": ("1", "wave"), "12": ("",), "21": ("1", "wave")}
    assert videos["11"].placements[0].url.endswith("id=11")


@pytest.mark.parametrize(("kind", "closed"), [("course", True), ("section", False)])
def test_only_a_backup_of_the_whole_course_closes_what_it_lacks(site, kind, closed):
    site.load(backup(module(1), module(2)))
    assert site.load(backup(module(1), kind=kind)).videos["2"].placements[0].restriction.closed is closed
