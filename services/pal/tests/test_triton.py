"""Against a real tritonserver, which runs the exported graphs through its Python backend."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from waypost.pal.v1 import pal_pb2 as pb
from waypost_pal.service import build
from waypost_pal.triton.client import REST_SECONDS
from waypost_registry.registry import Registry
from waypost_testing.fixtures import started_or_skipped
from waypost_testing.processes import wait_until
from waypost_testing.triton import running_triton

ART = ["art0", "art1", "art2", "art3"]


@pytest.fixture
def triton():
    with started_or_skipped(running_triton()) as server:
        yield server


@pytest.fixture
def remote(school, triton, waypost, open_node, monkeypatch):
    """The same school, answered by a second pal that uses Triton."""
    school.ask(ART)
    waypost("triton", "export", triton.repository, "--backend", "python")
    for model in ("pal_next", "pal_encoder"):
        triton.wait_until_serving(model, "2")
    monkeypatch.setenv("WAYPOST_PAL_TRITON", triton.address)
    monkeypatch.setenv("WAYPOST_PAL_TRITON_SECONDS", "5")
    shared = {name: lambda _, name=name: school.node.service(name) for name in ("catalog", "log_ingest", "embedding")}
    return type(school)(open_node(pal=build, **shared))


def test_triton_gives_the_same_answers_and_a_fallback_in_time(school, remote, triton):
    histories = [ART, ["law3"], [f"bio{lesson % 20}" for lesson in range(300)][:-3], *[["bio0", "bio1"]] * 9]
    with ThreadPoolExecutor(6) as callers:
        for history, answer in zip(histories, callers.map(remote.ask, histories), strict=True):
            local = school.ask(history).recommendations
            assert answer.fallback == pb.FALLBACK_UNSPECIFIED
            assert answer.recommendations[0].video_id == local[0].video_id
            assert [each.score for each in answer.recommendations] == pytest.approx(
                [each.score for each in local], abs=1e-4
            )
    courses = pb.EncodeCoursesRequest(course_ids=["art", "law"])
    there, here = (each.pal.EncodeCourses(courses).vectors for each in (remote, school))
    np.testing.assert_allclose(np.frombuffer(there.values, "<f4"), np.frombuffer(here.values, "<f4"), atol=1e-4)
    assert there.fallback == pb.FALLBACK_UNSPECIFIED

    with triton.frozen():
        late = remote.pal.Recommend(pb.RecommendRequest(learner_id="art-fan-1"), timeout=2)
    assert (late.fallback, len(late.recommendations)) == (pb.FALLBACK_TRITON_UNAVAILABLE, 10)
    triton.stop()
    assert (remote.ask(ART).fallback, remote.videos(ART)[0]) == (pb.FALLBACK_TRITON_UNAVAILABLE, "art9")
    assert remote.pal.EncodeCourses(courses).vectors.values == here.values
    triton.start()
    wait_until(lambda: remote.ask(ART).fallback == pb.FALLBACK_UNSPECIFIED, "Triton to answer again")


def test_a_version_is_never_answered_with_other_weights(school, remote, triton, waypost, home):
    school.watch("ann", "law0", "newest")
    assert school.train(warm_start=True) == "pal-3"
    assert remote.ask(ART).fallback == pb.FALLBACK_TRITON_UNAVAILABLE
    shutil.copytree(triton.repository / "pal_next/2", triton.repository / "copy").rename(
        triton.repository / "pal_next/3"
    )
    triton.wait_until_serving("pal_next", "2", "3")
    time.sleep(REST_SECONDS)
    assert remote.ask(ART).fallback == pb.FALLBACK_TRITON_UNAVAILABLE
    waypost("triton", "export", triton.repository, "--backend", "python")
    wait_until(lambda: remote.ask(ART).fallback == pb.FALLBACK_UNSPECIFIED, "the new version")
    Registry(home).rollback("pal")
    answer = remote.ask(ART)
    assert (answer.model_version, answer.fallback) == ("pal-2", pb.FALLBACK_UNSPECIFIED)
