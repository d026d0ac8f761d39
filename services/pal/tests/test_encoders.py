from datetime import timedelta

import grpc
import numpy as np
import pytest

from waypost.catalog.v1.catalog_pb2 import UpsertRequest, Video
from waypost.pal.v1 import pal_pb2 as pb


def matrix(response):
    return np.frombuffer(response.vectors.values, "<f4").reshape(-1, response.vectors.width)


def learner_at(school, *moments):
    millis = [int((school.origin + moment).timestamp() * 1000) for moment in moments]
    return school.pal.EncodeLearners(
        pb.EncodeLearnersRequest(learners=[{"learner_id": "ann", "before_millis": millis}])
    )


def test_a_learner_is_encoded_from_earlier_views_alone(school):
    school.watch("ann", "bio0", "bio1")
    before = matrix(learner_at(school, timedelta(days=1)))
    school.watch("ann", "law0", "law1", day=2)
    response = learner_at(school, timedelta(days=3), timedelta(days=1), timedelta(days=-1))
    later, same, nothing = matrix(response)
    assert list(response.vectors.support) == [4, 2, 0]
    np.testing.assert_allclose(same, before[0], atol=1e-5)
    assert np.abs(later - same).max() > 0.01
    assert not nothing.any()


def test_a_course_is_encoded_as_a_history_of_its_lessons(school):
    courses = matrix(school.pal.EncodeCourses(pb.EncodeCoursesRequest(course_ids=["bio", "nothing"])))
    history = pb.History(views=[{"video_id": f"bio{lesson}"} for lesson in range(20)])
    viewer = matrix(school.pal.EncodeLearners(pb.EncodeLearnersRequest(learners=[{"history": history}])))
    np.testing.assert_allclose(courses[0], viewer[0], atol=1e-5)
    assert not courses[1].any()


def test_a_new_video_is_placed_by_its_syllabus_or_by_its_text(school):
    school.add("zzz", "law", 7.5)
    school.catalog.Upsert(UpsertRequest(videos=[Video(video_id="loose", title="Bio7")]))
    found = school.pal.FindSimilarVideos(pb.FindSimilarVideosRequest(video_ids=["zzz", "loose", "nothing"], top=3))
    assert [{video[:3] for video in each.video_ids} for each in found.videos] == [{"law"}, {"bio"}, set()]
    assert list(school.pal.EncodeVideos(pb.EncodeVideosRequest(video_ids=["zzz", "nothing"])).vectors.support) == [1, 0]


def test_a_model_is_chosen_by_the_end_of_its_data(school):
    def version(**choice):
        return school.pal.EncodeLearners(pb.EncodeLearnersRequest(encoder=choice)).vectors.model_version

    assert version(trained_until_time=school.origin + timedelta(days=40)) == "pal-2"
    for choice in ({"trained_until_time": school.origin}, {"model_version": "counts"}):
        with pytest.raises(grpc.RpcError) as refusal:
            version(**choice)
        assert refusal.value.code() == grpc.StatusCode.FAILED_PRECONDITION
