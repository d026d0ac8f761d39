import grpc
import numpy as np
import openpyxl
import polars as pl
import pytest

from waypost.bloom_classifier.v1 import bloom_classifier_pb2 as pb
from waypost.bloom_classifier.v1.bloom_classifier_pb2_grpc import BloomClassifierServiceStub
from waypost.catalog.v1.catalog_pb2 import UpsertRequest
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost_bloom_classifier.levels import LEVELS
from waypost_bloom_classifier.networks import DEFAULT_FOLDER
from waypost_bloom_classifier.training.recipe import HEADS
from waypost_cli.services import BUILDERS
from waypost_testing.bert import write_tiny_bert
from waypost_testing.encoders import publish_tiny_encoder

TASKS = [
    "List the planets of the solar system",
    "Explain how vaccines work",
    "Apply Ohm's law to simple circuits",
    "Analyse the causes of inflation",
    "Evaluate the evidence for a new drug",
    "Design a database for a library",
]


@pytest.fixture(autouse=True)
def node(home, open_node):
    """With another encoder than its own, the shipped model goes by its word list."""
    publish_tiny_encoder(home)
    return open_node(**BUILDERS)


@pytest.fixture
def bloom(node):
    return BloomClassifierServiceStub(node.channel)


def test_the_shipped_model_is_small_and_needs_no_training(bloom):
    assert sum(file.stat().st_size for file in DEFAULT_FOLDER.iterdir()) < 3_000_000
    texts = [*TASKS, "", "The library is closed on Sundays."]
    response = bloom.ClassifyMany(pb.ClassifyManyRequest(texts=texts, with_words=True))
    *tasks, empty, notice = response.classifications
    assert [(each.level, each.words[0]) for each in tasks] == [
        (level, text.split()[0]) for level, text in enumerate(TASKS, 1)
    ]
    assert (empty.mark, notice.mark) == (pb.MARK_EMPTY, pb.MARK_NOT_A_TASK)
    assert (response.model_version, response.fallback) == ("default", pb.FALLBACK_WORDS_ONLY)


def test_a_list_has_the_levels_of_its_items(bloom):
    text = f"By the end of this course you will be able to:\n- {TASKS[5]}\n- {TASKS[1]}\n- Explain why the sky is blue"
    response = bloom.Classify(pb.ClassifyRequest(text=text))
    assert [item.classification.level for item in response.items] == [6, 2, 2]
    assert (response.classification.level, list(response.classification.levels)) == (2, [2, 6])
    with pytest.raises(grpc.RpcError, match="over the limit"):
        bloom.Classify(pb.ClassifyRequest(text="a" * 100_001))


def test_a_table_keeps_its_rows_and_columns_and_its_labels_are_ignored(waypost, tmp_path):
    (tmp_path / "in.csv").write_text(f"code,Question,levels\n007,{TASKS[5]},remember\n008,,\n")
    rows = waypost.rows("bloom", tmp_path / "in.csv")
    assert [(row["code"], row["text"], row["levels"], row["note"]) for row in rows] == [
        ("007", TASKS[5], "create", ""),
        ("008", "", "", "empty"),
    ]
    for _ in range(2):  # Its own output is read again, and no column is lost.
        waypost("bloom", tmp_path / "in.csv", "--file", tmp_path / "in.csv")
    [row, _] = waypost.rows("bloom", tmp_path / "in.csv")
    assert (row["Question"], row["given_levels"], row["levels"]) == (TASKS[5], "remember", "create")
    assert waypost.rows("bloom", TASKS[1])[0]["level"] == "understand"
    assert "no file" in waypost("bloom", "typo.xls", status=2).err


def test_a_workbook_comes_back_whole_with_levels_beside_its_rows(waypost, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Course plan"], ["Week", "Objective"], [1, TASKS[1]], [], ["=A3+1", TASKS[5]]):
        book.active.append(row)
    book.create_sheet("Notes")["A1"] = "keep me"
    book.save(tmp_path / "in.xlsx")
    waypost("bloom", tmp_path / "in.xlsx", "--file", tmp_path / "out.xlsx")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert [cell.value for cell in book.active["C"]] == [None, "level", "understand", None, "create"]
    assert (book.active["A5"].value, book["Notes"]["A1"].value) == ("=A3+1", "keep me")


def test_profiles_show_the_gap_and_follow_the_catalogue(node, bloom, waypost):
    def add(**content):
        CatalogServiceStub(node.channel).Upsert(UpsertRequest(**content))

    add(
        objectives=[
            {"course_id": "a", "text": TASKS[5]},
            {"course_id": "a", "text": TASKS[1], "levels": ["Knowledge"]},
            {"course_id": "b", "text": TASKS[2]},
        ],
        questions=[{"question_id": "q", "course_ids": ["a"], "text": TASKS[0]}],
    )
    profile = bloom.GetProfile(pb.GetProfileRequest(course_id="a")).profile
    assert (list(profile.objectives.shares), profile.gap) == ([0.5, 0, 0, 0, 0, 0.5], 2.5)
    assert list(profile.untested_levels) == [pb.LEVEL_CREATE]
    add(questions=[{"question_id": "r", "course_ids": ["a"], "text": TASKS[5]}])
    assert bloom.GetProfile(pb.GetProfileRequest(course_id="a")).profile.gap == 0
    assert [(row["course_id"], row["level"]) for row in waypost.rows("profile")] == [("a", "remember"), ("b", "apply")]
    assert [row["course_id"] for row in waypost.rows("profile", "--level", "Synthesis")] == ["a"]
    assert [row["source"] for row in waypost.rows("profile", "a", "--tasks")] == ["model", "teacher", "model", "model"]
    assert "no course" in waypost("profile", "nothing", status=1).err


@pytest.fixture
def training(tmp_path):
    """Made-up verbs, which only training can teach."""
    verbs, nouns = ["Zap", "Fizz", "Blip", "Whirr", "Plonk", "Swish"], ["red", "old", "cat", "map", "sun", "big", "tin"]
    random = np.random.default_rng(0)
    rows = [
        (f"{verbs[n % 6]} the {' '.join(random.choice(nouns, random.integers(2, 6)))}", LEVELS[n % 6])
        for n in range(900)
    ]
    pl.DataFrame(rows, ["text", "levels"], orient="row").write_csv(tmp_path / "train.csv")
    return (
        tmp_path / "train.csv",
        "--encoder",
        write_tiny_bert(tmp_path / "bert", [*verbs, *nouns, "the"]),
        "--epochs",
        30,
    )


@pytest.mark.parametrize("head", ["dense", "bilstm_dense"])
def test_a_fine_tuned_model_serves_and_the_default_can_come_back(waypost, training, head):
    waypost("train", "bloom", *training, "--model", head)
    [row] = waypost.rows("bloom", "Whirr the old tin map")
    assert (row["levels"], row["words"].split(";")[0], row["model_version"]) == ("analyze", "Whirr", "bloom-1")
    waypost("train", "bloom", "--model", "default")
    assert waypost.rows("bloom", TASKS[0])[0]["model_version"] == "default"


def test_evaluation_compares_every_head_with_the_baselines(waypost, training):
    scores = {row["model"]: float(row["macro_f1"]) for row in waypost.rows("evaluate", "bloom", *training)}
    assert list(scores) == ["verbs", "svm", *HEADS]
    assert scores.pop("verbs") < 0.2 < 0.9 < min(scores.values())
