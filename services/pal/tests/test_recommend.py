from datetime import UTC, datetime, timedelta

import grpc
import pytest

from waypost.catalog.v1.catalog_pb2 import UpsertRequest, Video
from waypost.log_ingest.v1.log_ingest_pb2 import EraseLearnerRequest
from waypost.pal.v1 import pal_pb2 as pb
from waypost_registry.registry import Registry

ART = ["art0", "art1", "art2", "art3"]


def test_the_next_lesson_comes_first(any_school):
    videos = any_school.ask(["bio0", "bio1", "bio2"]).recommendations
    assert (videos[0].video_id, videos[0].reason) == ("bio3", 'Next lesson after "Bio2"')
    scores = [video.score for video in videos]
    assert len(scores) == 10
    assert scores == sorted(scores, reverse=True)
    assert 0 < sum(scores) < 1.001


@pytest.mark.parametrize("model", ["pal", "counts"])
def test_what_learners_do_beats_the_syllabus(school, model):
    answer = school.ask(ART, model_version=model)
    best = answer.recommendations[0]
    assert (best.video_id, best.reason) == ("art9", '20 learners watched it right after "Art3"')
    assert answer.fallback == pb.FALLBACK_UNSPECIFIED


def test_a_view_recorded_a_moment_ago_counts(any_school):
    any_school.watch("ann", "bio0", "bio1")
    assert any_school.videos("ann")[0] == any_school.videos("ann")[0] == "bio2"
    any_school.watch("ann", "bio2", day=1)
    assert any_school.videos("ann")[0] == "bio3"


def test_an_erased_learner_is_unknown_at_once(school):
    assert school.ask("art-fan-1").fallback == pb.FALLBACK_UNSPECIFIED
    school.log.EraseLearner(EraseLearnerRequest(learner_id="art-fan-1"))
    assert school.ask("art-fan-1").fallback == pb.FALLBACK_NO_HISTORY


def test_every_video_is_offered_once_unless_watched_or_deleted(any_school):
    any_school.videos(ART)
    any_school.delete("art9")
    videos = any_school.videos(["law0", *ART * 40], top=1000)
    assert len(videos) == len(set(videos)) == 60 - 6
    assert not {"law0", "art9", *ART} & set(videos)


def test_filters(any_school):
    assert set(any_school.videos(ART, course_id="law", top=50)) == {f"law{lesson}" for lesson in range(20)}
    assert set(any_school.videos(ART, allow=["art0", "bio19", "art5", "nothing"])) == {"bio19", "art5"}
    assert any_school.videos(ART, allow=["law1", "law2", "bio1"], exclude=["law1"], course_id="law") == ["law2"]
    assert any_school.videos(ART, allow=[]) == any_school.videos(ART, allow=ART) == []


def test_a_video_waits_for_its_release_in_each_course(any_school):
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    any_school.add("bio3", "bio", 3, release_time=tomorrow)
    assert "bio3" not in any_school.videos(["bio2"], top=100)
    any_school.add("bio3", "law", 30)
    assert "bio3" in any_school.videos(["bio2"], top=100, course_id="law")
    assert "bio3" not in any_school.videos(["bio2"], top=100, course_id="bio")


def test_restrictions_hold_for_each_learner(any_school):
    yesterday = datetime.now(UTC) - timedelta(days=1)
    any_school.add("bio3", "bio", 3, restriction={"closed": True})
    any_school.add("bio4", "bio", 4, restriction={"close_time": yesterday})
    any_school.add("bio5", "bio", 5, restriction={"groups": [{"group_ids": ["paid", "staff"]}]})
    any_school.add("bio6", "bio", 6, restriction={"after_video_ids": ["bio1", "bio2"]})

    def guarded(learner, **options):
        return set(any_school.videos(learner, top=100, **options)) & {"bio3", "bio4", "bio5", "bio6"}

    assert guarded(["bio1"]) == guarded(["bio1"], group_ids=["audit"]) == set()
    assert guarded(["bio1"], group_ids=["paid"]) == {"bio5"}
    assert guarded(["bio1", "bio2"]) == {"bio6"}
    assert guarded(["bio1", "bio2"], course_id="law") == set()


def test_a_rerun_with_new_ids_inherits_what_learners_did(school):
    places = [[{"course_id": "art-again", "position": lesson}] for lesson in range(20)]
    copies = [Video(video_id=f"copy{n}", original_id=f"art{n}", placements=own) for n, own in enumerate(places)]
    school.catalog.Upsert(UpsertRequest(videos=copies))
    answer = school.ask(["copy0", "copy1", "copy2", "copy3"])
    assert (answer.fallback, answer.recommendations[0].video_id) == (pb.FALLBACK_UNSPECIFIED, "copy9")
    assert not any(video.video_id.startswith("art") for video in answer.recommendations)


def test_a_video_added_after_training_is_recommended(any_school):
    any_school.add("extra", "bio", 2.5)
    assert "extra" in any_school.videos(["bio0", "bio1", "bio2"], top=5)
    assert any_school.videos(["bio0", "bio1", "bio2", "extra"])[0] == "bio3"
    assert any_school.videos(["law0"], allow=["extra"]) == ["extra"]


@pytest.mark.parametrize("learner", ["stranger", []])
def test_a_newcomer_gets_what_learners_begin_with(school, learner):
    answer = school.ask(learner, top=3)
    assert (answer.fallback, answer.model_version) == (pb.FALLBACK_NO_HISTORY, "pal-2")
    assert {video.video_id: video.reason for video in answer.recommendations} == {
        "art0": "Watched by 20 learners",
        "bio0": "Watched by 30 learners",
        "law0": "Watched by 20 learners",
    }


def test_unknown_videos_are_skipped_or_fall_back(school):
    assert school.ask(["nothing", *ART, "nothing"]) == school.ask(ART)
    assert school.ask(["nothing"]).fallback == pb.FALLBACK_UNKNOWN_VIDEOS
    for lesson in range(3):
        school.add(f"new{lesson}", "new", lesson)
    answer = school.ask(["new0"])
    assert (answer.fallback, answer.recommendations[0].video_id) == (pb.FALLBACK_UNKNOWN_VIDEOS, "new1")


def test_an_empty_system_answers_with_nothing(empty):
    assert empty.ask("ann") == pb.RecommendResponse(learner_id="ann", fallback=pb.FALLBACK_UNTRAINED)


def test_without_model_or_catalogue_the_most_watched_videos_come_first(empty):
    empty.watch("ann", "rare", "common", "seen")
    empty.watch("bob", "common", "seen")
    empty.watch("cy", "seen")
    assert empty.videos("cy") == ["common", "rare"]


def test_times_order_a_given_history(school):
    views = [pb.View(video_id=f"bio{n}", start_time=school.origin + timedelta(minutes=10 * n)) for n in (2, 0, 1)]
    school.watch("ann", "bio0", "bio1", "bio2")
    answer = school.pal.Recommend(pb.RecommendRequest(history=pb.History(views=views)))
    assert answer.recommendations == school.ask("ann").recommendations


def test_promotions_and_pins_need_no_restart(school, home):
    assert school.ask(ART).model_version == "pal-2"
    Registry(home).rollback("pal")
    assert school.ask(ART).model_version == "pal-1"
    assert school.ask(ART, model_version="pal-2").model_version == "pal-2"


def test_a_batch_gives_each_learner_their_own_answer(any_school):
    def many(**whom):
        batches = any_school.pal.RecommendMany(pb.RecommendManyRequest(top=2, **whom))
        return [answer for batch in batches for answer in batch.learners]

    any_school.watch("lost", "nothing")
    everyone, named = many(all_learners=True), many(learner_ids=["law-fan-3", "stranger", "art-fan-0", "lost"])
    assert len(everyone) == 71
    assert [answer.learner_id for answer in named] == ["law-fan-3", "stranger", "art-fan-0", "lost"]
    for answer in everyone + named:
        alone = any_school.ask(answer.learner_id, top=2)
        assert answer.fallback == alone.fallback
        scores = [video.score for video in alone.recommendations]
        assert [video.score for video in answer.recommendations] == pytest.approx(scores, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"learner": ""}, "INVALID_ARGUMENT"),
        ({"learner": "ann", "top": -1}, "INVALID_ARGUMENT"),
        ({"learner": "ann", "top": 1001}, "INVALID_ARGUMENT"),
        ({"learner": "ann", "course_id": "nothing"}, "NOT_FOUND"),
        ({"learner": "ann", "model_version": "pal-9"}, "NOT_FOUND"),
        ({"learner": ["art0"] * 100_001}, "RESOURCE_EXHAUSTED"),
    ],
)
def test_bad_requests_are_refused(school, options, code):
    with pytest.raises(grpc.RpcError) as refusal:
        school.ask(**options)
    assert refusal.value.code().name == code
