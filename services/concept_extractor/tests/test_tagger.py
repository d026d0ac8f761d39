import itertools

import numpy as np
import pytest

from waypost_concept_extractor import tags
from waypost_concept_extractor.bio import read_bio
from waypost_concept_extractor.documents import Document
from waypost_concept_extractor.terms import Dictionary
from waypost_concept_extractor.training.distant import _labelled
from waypost_tables.options import TableError
from waypost_testing.bert import write_tiny_bert
from waypost_testing.encoders import publish_tiny_encoder

TERMS = ["gradient descent", "hash table", "entropy", "binary tree", "recursion", "prime number"]
FILLERS = ["we will then use", "it is in", "and so on to", "you can see that in", "this is about"]


def sentences(random, count):
    return [(random.choice(FILLERS), random.choice(TERMS)) for _ in range(count)]


@pytest.fixture
def encoder(home, tmp_path):
    publish_tiny_encoder(home)
    return write_tiny_bert(tmp_path / "bert", " ".join(TERMS + FILLERS).split(), layers=2)


def test_a_tagger_learns_bio_labels_and_reads_a_text_longer_than_its_window(encoder, waypost, tmp_path):
    random, lines = np.random.default_rng(0), []
    for _ in range(150):
        for filler, term in sentences(random, random.integers(3, 20)):
            lines += [f"{word} O" for word in filler.split()]
            lines += [f"{word} {'I' if place else 'B'}-TERM" for place, word in enumerate(term.split())] + [". O"]
        lines.append("")
    (tmp_path / "train.txt").write_text("\n".join(lines))
    waypost("train", "concepts", tmp_path / "train.txt", "--encoder", encoder, "--epochs", 30)
    said = sentences(random, 60)
    (tmp_path / "long.txt").write_text(text := " ".join(f"{filler} {term} ." for filler, term in said))
    rows = sorted(waypost.rows("concepts", tmp_path / "long.txt", "--mentions"), key=lambda row: int(row["start"]))
    assert [text[int(row["start"]) : int(row["end"])] for row in rows] == [term for _, term in said]
    assert {row["model_version"] for row in rows} == {"concepts-1"}
    scores = {row["model"]: float(row["f1"]) for row in waypost.rows("evaluate", "concepts", tmp_path / "train.txt")}
    assert scores["concepts-1"] > 0.98
    (tmp_path / "other.txt").write_text("二叉树的遍历很重要。二叉树是一种数据结构。")
    assert {row["model_version"] for row in waypost.rows("concepts", tmp_path / "other.txt")} == {"mining+embedding-1"}


def test_a_tagger_learns_from_a_glossary_alone(encoder, waypost, tmp_path):
    random = np.random.default_rng(0)
    texts = [" ".join(f"{filler} {term} ." for filler, term in sentences(random, 4)) for _ in range(300)]
    (tmp_path / "texts.csv").write_text("\n".join(["text", *texts]))
    (tmp_path / "glossary.txt").write_text(
        "\n".join(term for term in TERMS if term != "prime number") + "\nprime table"
    )
    waypost(
        "train",
        "concepts",
        tmp_path / "texts.csv",
        "--glossary",
        tmp_path / "glossary.txt",
        "--encoder",
        encoder,
        "--epochs",
        12,
    )
    found = {row["concept"] for row in waypost.rows("concepts", tmp_path / "texts.csv")}
    assert set(TERMS) - {"prime number"} <= found <= {*TERMS, "prime", "number"}


def test_a_match_inside_a_longer_phrase_is_neither_a_concept_nor_none():
    text = "A neural network is no network."
    labelled = _labelled(Document(text), Dictionary(["network"]), [])
    assert labelled.concepts == [(23, 30)]
    assert [text[start:end] for start, end in labelled.doubtful] == ["neural network"]


def test_the_chances_of_tags_are_those_of_all_whole_sequences():
    scores, expected = np.random.default_rng(0).normal(size=(4, tags.COUNT)), np.zeros((4, tags.COUNT))
    for sequence in itertools.product(range(tags.COUNT), repeat=4):
        pairs = itertools.pairwise(sequence)
        if all((first in (tags.BEGIN, tags.INSIDE)) == (then in (tags.INSIDE, tags.END)) for first, then in pairs):
            expected[range(4), sequence] += np.exp(scores[range(4), sequence].sum())
    np.testing.assert_allclose(tags.marginals(scores), expected / expected.sum(1, keepdims=True))


def test_bio_files_keep_the_chosen_types_and_name_a_bad_line(tmp_path):
    [(text, spans)] = read_bio(tmp_path, "北 B-LOC\n京 I-LOC\n的 O\n算 B-TER\n法 I-TER\n", ["TER"])
    assert [text[start:end] for start, end in spans] == ["算法"]
    with pytest.raises(TableError, match="line 2"):
        list(read_bio(tmp_path, "hash B\ntable\n"))


def test_too_little_text_is_refused(waypost):
    assert "Mining finds concepts without training" in waypost("train", "concepts", status=1).err
