import numpy as np

from waypost.catalog.v1.catalog_pb2 import Course, UpsertRequest
from waypost_pal.histories import Histories
from waypost_pal.training.protocols import Judge


def test_every_model_of_the_comparison_learns_the_order_of_lessons(school, waypost, tmp_path):
    rows = waypost.rows("study", "compare", "--jobs", 1, "--folder", tmp_path)
    ndcg = {row["model"]: float(row["ndcg_10"]) for row in rows if row["protocol"] == "catalogue"}
    assert list(ndcg) == ["POP", "KSS", "GRU4Rec", "Caser", "BERT4Rec", "PAL"]
    assert ndcg.pop("POP") < 0.5 < 0.7 < min(ndcg.values())
    assert (tmp_path / "compare-last-curves.png").read_bytes().startswith(b"\x89PNG")


def test_the_ablation_leaves_out_what_the_catalogue_lacks(school, waypost, tmp_path):
    rows = waypost.rows("study", "ablation", "--seeds", 1, "--split", "date", "--jobs", 2, "--folder", tmp_path)
    assert {row["model"] for row in rows} == {"views only", "text", "course", "text + course"}


def test_only_the_popular_unwatched_videos_compete_under_the_papers_protocol():
    judge = Judge(np.zeros(300), np.arange(300), np.arange(300))
    case = Histories(np.array([99, 50]), np.zeros(2), np.array([0]), np.array([1]))
    ranks = judge.ranks(lambda _: np.arange(300.0)[None], case)
    assert (ranks["catalogue"][0], ranks["popular-100"][0]) == (249, 51)


def test_the_report_finds_dependence_and_keeps_titles_as_text(school, waypost, tmp_path):
    school.catalog.Upsert(UpsertRequest(courses=[Course(course_id="art", title="<script>alert(1)</script>")]))
    rows = waypost.rows("analyze", "--page", tmp_path / "page.html")
    assert {row["course_id"]: row["dependence"] for row in rows} == dict.fromkeys(["art", "bio", "law"], "first order")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "-fan-" not in page
