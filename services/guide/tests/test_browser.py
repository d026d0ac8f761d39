"""The pages in a real Chromium, which resolves no name but loopback's."""

import base64
import io
import shutil
import wave
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from waypost.log_ingest.v1.log_ingest_pb2 import GetHistoryRequest
from waypost_testing.fixtures import started_or_skipped
from waypost_testing.processes import MissingProgramError, wait_until

FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
    "--autoplay-policy=no-user-gesture-required",
]


@contextmanager
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        raise MissingProgramError("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with started_or_skipped(chromium()) as started:
        yield started


@pytest.fixture
def page(browser):
    """On a phone. No test may load anything from another host, or be given a cookie."""
    with browser.new_context(viewport={"width": 375, "height": 700}) as context:
        requests = []
        context.on("request", lambda request: requests.append(request.url))
        yield context.new_page()
        assert all(url.startswith(("http://127.0.0.1:", "data:")) for url in requests)
        assert not context.cookies()


def visit(page, url):
    """Waits until the page has stopped reloading itself, which would cut the next step short."""
    page.goto(url)
    expect(page.locator("meta[http-equiv]")).to_have_count(0)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_learner_searches_by_keyboard_and_markup_stays_text(site, page):
    cues = {"texts": [f"loops {site.markup}"], "starts": [5], "ends": [9]}
    place = {"course_id": "cs", "url": "javascript:alert(1)"}
    site.upsert(
        videos=[{"video_id": "odd", "title": f"Loops {site.markup}", "subtitles": [cues], "placements": [place]}]
    )
    visit(page, site.link("learner", "cs-1"))
    expect(page.locator("#videos li").first).to_contain_text('Next lesson after "Loops"')
    expect(page.locator("#mastery svg")).to_have_count(2)
    expect(page.locator("#review li").first).to_contain_text("Define")
    assert fits(page)
    page.keyboard.press("Tab")
    page.keyboard.type(f"loops {site.markup}\n")
    expect(page.locator("#hits li").first).to_contain_text(f"Loops {site.markup}")
    expect(page.get_by_role("searchbox")).to_have_value(f"loops {site.markup}")
    assert page.locator("img, [href^=javascript]").count() == 0
    assert fits(page)


def test_a_teacher_dismisses_a_flag_inside_an_iframe(site, page):
    page.goto(f"{site.http.base_url}/xapi/about")
    link = site.link("teacher", "tina", "cs")  # The sandbox gives the frame an origin of its own, and no cookies.
    page.set_content(f'<iframe sandbox="allow-forms allow-scripts" width="900" height="2000" src="{link}"></iframe>')
    frame = page.frame_locator("iframe")
    expect(frame.locator("#risk")).to_contain_text("15 of 30 learners")
    expect(frame.locator("[role=status]")).to_have_count(0)
    expect(frame.locator("#videos")).to_contain_text("50%")
    expect(frame.locator("#bloom")).to_contain_text("hardly asked")
    frame.get_by_role("button", name="Dismiss the flag of cs-1", exact=True).press("Enter")
    expect(frame.locator("#risk").get_by_role("link", name="cs-1", exact=True)).to_have_count(0)
    visit(page, site.link("teacher", "tina", "cs") + "timeline?learner=cs-1")
    expect(page.locator("tbody tr").nth(0)).to_contain_text("Flag dismissed")
    expect(page.locator("tbody tr").nth(1)).to_contain_text("Flagged as at risk by the rule: No visit for 10 days")
    expect(page.get_by_text("Flagged as")).to_have_count(1)


def test_a_service_that_is_down_takes_only_its_panel_and_empty_ones_say_what_they_need(serve, page):
    site = serve(without=["knowledge_tracer"])
    visit(page, site.link("teacher", "tina", "cs"))
    expect(page.locator("#mastery")).to_contain_text("not available")
    expect(page.locator("#questions")).to_contain_text("Define")
    expect(page.locator("#risk")).to_contain_text("No visit")
    assert fits(page)
    visit(page, site.link("teacher", "tina", "empty"))
    expect(page.locator("#questions")).to_contain_text("once five learners")
    visit(page, site.link("operator"))
    expect(page.locator("#models")).to_contain_text("pal-1 live")
    expect(page.locator("#ingest")).to_contain_text("Dead letters")
    assert fits(page)


def test_the_script_reports_what_a_video_element_played(site, page):
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(b"\x80" * 16_000)
    page.goto(f"{site.http.base_url}/openapi.json")
    source = f"data:audio/wav;base64,{base64.b64encode(file.getvalue()).decode()}"
    link = site.link("learner", "ann")
    page.set_content(
        f'<script src="/static/heartbeats.js"></script>'
        f'<video muted autoplay src="{source}" data-waypost-video="clip" data-waypost-link="{link}">'
    )
    page.wait_for_function("document.querySelector('video').ended")

    def covered():
        return [
            each.coverage for each in site.client.log_ingest.GetHistory(GetHistoryRequest(learner_id="ann")).viewings
        ]

    wait_until(lambda: max(covered(), default=0) > 0.7, "the viewing", 20)
    assert len(covered()) == 1
