import hashlib

import pytest

from waypost_log_ingest.formats import ids

HEX = "0123456789abcdef0123456789abcdef"


@pytest.mark.parametrize("name", [HEX, "intro-part_1"])
@pytest.mark.parametrize(
    "spelling",
    [
        "{}",
        "i4x-Uni-Physics-video-{}",
        "i4x-Open-Uni-Physics-101-video-{}",
        "i4x://Uni/Physics/video/{}",
        "https://lms.test/courses/Uni/Physics/2026/xblock/i4x:;_;_Uni;_Physics;_video;_{}/handler/save",
        "block-v1:Uni+Physics+2027+type@video+block@{}",
        "https://lms.test/xblock/ccx-block-v1:Uni+Physics+2026+ccx@4+type@video+block@{}?view=student",
        "https://lms.test/?activate_block_id=block-v1%3AUni%2BPhysics%2B2026%2Btype%40video%2Bblock%40{}&x=1",
    ],
)
def test_every_spelling_of_a_block_is_its_own_id(spelling, name):
    assert ids.resource_id(spelling.format(name)) == name


def test_a_course_named_like_a_block_type_does_not_mislead():
    assert ids.resource_id(f"i4x-Uni-making-video-101-video-{HEX}") == HEX


def test_other_urls_lose_only_their_credentials():
    url = "https://ada:pw@media.test/watch?v=abc&access_token=s3cret&Signature=x"
    assert ids.resource_id(url) == "https://media.test/watch?v=abc"


@pytest.mark.parametrize(
    ("reference", "course"),
    [
        ("https://lms.test/courses/course-v1%3AUni%2BPhysics%2B2026/about", "course-v1:Uni+Physics+2026"),
        ("https://lms.test/course/ccx-v1:Uni+Physics+2026+ccx@4", "ccx-v1:Uni+Physics+2026+ccx@4"),
        ("ccx-block-v1:Uni+Physics+2026+ccx@4+type@video+block@v", "ccx-v1:Uni+Physics+2026+ccx@4"),
        ("https://lms.test/xblock/block-v1:Uni/Physics/2026-course-v1:+type@video+block@v", "Uni/Physics/2026"),
        ("https://lms.test/course/Uni/Physics/2026", "Uni/Physics/2026"),
        ("https://moodle.test/course/view.php?id=7", "7"),
        ("https://school.test/courses/7/sections/1", "https://school.test/courses/7/sections/1"),
    ],
)
def test_course_ids(reference, course):
    assert ids.course_id(reference) == course


@pytest.mark.parametrize(
    "person", ["mailto:ada@example.org", "Ada@Example.org", "https://a.test/users/ada%40example.org"]
)
def test_an_address_becomes_its_mbox_sha1sum(person):
    assert ids.person_id(person) == hashlib.sha1(b"mailto:ada@example.org").hexdigest()
