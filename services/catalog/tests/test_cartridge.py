from waypost.access import can_open

SRT = "1\n00:00:01,000 --> 00:00:02,000\nHello\n"
QTI = """<questestinterop xmlns="http://www.imsglobal.org/xsd/ims_qtiasiv1p2"><assessment><section>
<item ident="1"><presentation>
<material><mattext texttype="text/html">&lt;p&gt;Is 1 &amp;lt; 2?&lt;/p&gt;</mattext></material>
<response_lid><render_choice><response_label><material><mattext>Yes</mattext></material></response_label>
<response_label><material><mattext>No</mattext></material></response_label></render_choice></response_lid></presentation>
<itemfeedback><material><mattext>It is.</mattext></material></itemfeedback>
</item></section></assessment></questestinterop>"""
FOR_TEACHERS = "<metadata><intendedEndUserRole><value>Instructor</value></intendedEndUserRole></metadata>"


def cartridge(outline, resources):
    items = "".join(
        f'<item identifier="i{name}" identifierref="{name}"><title>{name}</title></item>' for name in outline
    )
    listed = "".join(
        f'<resource identifier="{name}" type="{kind}">{"".join(more)}<file href="{file}"/></resource>'
        for name, (kind, file, *more) in resources.items()
    )
    return {
        "imsmanifest.xml": '<manifest identifier="M1" xmlns="http://www.imsglobal.org/xsd/imsccv1p3/imscp_v1p1">'
        "<metadata><lom><general><title><string>Maths</string></title></general></lom></metadata><organizations>"
        f'<organization><item><item identifier="m"><title>Week 1</title>{items}</item></item></organization>'
        f"</organizations><resources>{listed}</resources></manifest>"
    }


def test_pages_links_files_and_assessments(site):
    resources = {
        "page": ("webcontent", "my%20page.html"),
        "link": ("imswl_xmlv1p3", "link.xml"),
        "script": ("imswl_xmlv1p3", "script.xml"),
        "key": ("webcontent", "key.pdf", FOR_TEACHERS),
        "quiz": ("imsqti_xmlv1p2/imscc_xmlv1p3/assessment", "quiz.xml"),
        "talk": ("imsdt_xmlv1p3", "talk.xml"),
        "film": ("webcontent", "web_resources/film.mp4"),
        "captions": ("webcontent", "web_resources/film.en.srt"),
        "logo": ("webcontent", "logo.png"),
    }
    files = cartridge(list(resources)[:6], resources) | {
        "my page.html": '<p>You will be able to:</p><ol><li>Add</li></ol><video src="%24IMS-CC-FILEBASE%24/film.mp4">',
        "link.xml": '<webLink><url href="https://youtu.be/abcdefghijk"/></webLink>',
        "script.xml": '<webLink><url href="javascript:alert(1)"/></webLink>',
        "quiz.xml": QTI,
        "web_resources/film.en.srt": SRT,
    }
    mirror = site.load(files)
    videos = {key.removeprefix("Maths:"): video for key, video in mirror.videos.items()}
    assert {key for key, video in videos.items() if can_open(video.placements[0], 0)} == {
        "page",
        "link",
        "script",
        "film",
    }
    assert [videos[key].subtitles[0].texts for key in ("page", "film")] == [["Hello"], ["Hello"]]
    assert [videos[key].placements[0].url for key in ("link", "script")] == ["https://youtu.be/abcdefghijk", ""]
    question = mirror.questions["Maths:quiz:1"]
    assert (question.text, question.options, question.placements[0].chapter) == ("Is 1 < 2?", ["Yes", "No"], "Week 1")
    assert list(mirror.objectives) == [("Maths", "Add")]
    site.load_damaged(files)


def test_canvas_publishing_dates_and_requirements(site):
    def module(name, settings, requirement=""):
        item = f'<item identifier="i{name}"><content_type>WikiPage</content_type>'
        item += f"<identifierref>{name}</identifierref></item>"
        asked = f'<completionRequirement type="{requirement}">'
        asked += f"<identifierref>i{name}</identifierref></completionRequirement>"
        return f'<module identifier="m{name}">{settings}<items>{item}</items>{asked * bool(requirement)}</module>'

    def after(name):
        return f"<prerequisites><prerequisite><identifierref>m{name}</identifierref></prerequisite></prerequisites>"

    modules = module("a", "<unlock_at>1970-01-01T00:01:00</unlock_at>", "must_view")
    modules += module("b", after("a"), "min_score") + module("c", after("b"))
    modules += module("d", "<workflow_state>unpublished</workflow_state>")
    files = cartridge("abcde", {name: ("webcontent", f"wiki_content/{name}.html") for name in "abcde"})
    files |= {f"wiki_content/{name}.html": "" for name in "abcd"}
    files["wiki_content/e.html"] = '<head><meta name="workflow_state" content="unpublished"></head>'
    videos = site.load(
        files | {"course_settings/module_meta.xml": f"<modules>{modules}</modules>"}, course_id="9"
    ).videos

    def open_at(now, watched=()):
        return {key for key, video in videos.items() if can_open(video.placements[0], now, watched=watched)}

    assert (open_at(59), open_at(60), open_at(60, videos)) == (set(), {"9:a"}, {"9:a", "9:b"})
