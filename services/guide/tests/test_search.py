from collections import Counter

import grpc
import numpy as np
import pytest

from waypost.catalog.v1.catalog_pb2 import DeleteRequest
from waypost.guide.v1 import guide_pb2 as pb
from waypost_guide.search.moments import web_address
from waypost_guide.search.vectors import VectorIndex, best
from waypost_guide.search.words import WordIndex, terms_of


def test_a_query_finds_its_concept_its_tree_and_the_second_at_which_it_is_taught(site, waypost):
    found = site.search("time complexities", course_id="cs")
    [moment] = found.hits[0].moments
    assert (found.hits[0].video_id, moment.start, moment.url) == ("cs2", 75.5, "https://lms.example/cs/2#t=75")
    [loops] = found.concept.prerequisites
    assert (found.concept.name, loops.name, [each.name for each in loops.prerequisites]) == (
        "Time complexity",
        "Loops",
        ["Arrays"],
    )
    assert "Recursion" in found.related_concepts
    assert [waypost.rows("search", "proofs")[0][name] for name in ("rank", "video_id", "start")] == [
        "1",
        "maths3",
        "75.5",
    ]


def test_typos_chinese_and_search_syntax(site):
    site.upsert(videos=[{"video_id": "zh", "title": "二叉树的遍历"}, {"video_id": "cpp", "title": "C++ basics"}])
    mended = site.search("recrusion")
    assert (mended.corrected_query, mended.hits[0].video_id) == ("recursion", "cs3")
    assert site.search("recursio recursion").corrected_query == "recursion recursion"
    assert site.found("怎样遍历二叉树")[0] == "zh"
    assert site.found('c++ OR "(*')[0] == "cpp"
    assert site.found("!!!") == []


def test_two_learners_see_different_orders(site):
    assert site.found("time complexity", learner_id="cs-1", personalise=True)[:2] == ["cs2", "maths2"]
    assert site.found("time complexity", learner_id="maths-1", personalise=True)[:2] == ["maths2", "cs2"]
    assert (
        site.search("time complexity", learner_id="nobody", personalise=True).fallback == pb.FALLBACK_NOT_PERSONALISED
    )


def test_what_a_learner_cannot_open_is_not_found(site):
    assert "cs3" in site.found("recursion")
    rules = {"after_video_ids": ["cs2"], "groups": [{"group_ids": ["paid"]}]}
    site.upsert(videos=[{"video_id": "cs3", "placements": [{"course_id": "cs", "restriction": rules}]}])
    assert "cs3" in site.found("recursion", learner_id="cs-0", group_ids=["paid"])
    assert "cs3" not in site.found("recursion", learner_id="cs-1", group_ids=["paid"]) + site.found(
        "recursion", learner_id="cs-0"
    )
    assert "Recursion" not in site.search("time complexity").related_concepts
    assert site.search("proofs", course_id="cs").concept.name != "Proofs"
    site.client.catalog.Delete(DeleteRequest(video_ids=["maths3"]))
    assert "maths3" not in site.found("proofs")
    with pytest.raises(grpc.RpcError, match="no course"):
        site.search("proofs", course_id="nothing")


def test_words_answer_while_the_encoder_is_down(serve):
    found = serve(without=["embedding"]).search("proofs")
    assert (found.hits[0].video_id, found.fallback) == ("maths3", pb.FALLBACK_WORDS_ONLY)


def test_a_rare_word_counts_more_and_a_large_index_finds_the_nearest_vector():
    index = WordIndex([Counter(["common", "rare"]), Counter(["common"] * 2), Counter(["common"])])
    scores = index.scores(terms_of("common rare"))
    assert scores.argsort().tolist() == [2, 1, 0]
    vectors = (np.random.default_rng(0).normal(size=(12_000, 96)) * 0.95 ** np.arange(96)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert best(VectorIndex(vectors).rough_cosines(vectors[77]), 10)[0] == 77


def test_only_web_addresses_are_linked():
    assert web_address("https://www.youtube.com/watch?v=abc", 61.9) == "https://www.youtube.com/watch?v=abc&t=61s"
    assert web_address("javascript:alert(1)") == web_address(" JAVASCRIPT:alert(1)", 3) == ""
