import grpc
import pytest

from waypost.concept_extractor.v1 import concept_extractor_pb2 as pb
from waypost.concept_extractor.v1.concept_extractor_pb2_grpc import ConceptExtractorServiceStub
from waypost_cli.services import BUILDERS
from waypost_concept_extractor.candidates import noun_phrases, words_in
from waypost_concept_extractor.terms import Dictionary, key_of
from waypost_testing.encoders import publish_tiny_encoder

CUES = [
    "[music] Okay, um, so, you know, welcome guys.",
    "Today we look at the convolutional neural network (CNN).",
    "Convolutional neural networks are trained by gradient descent.",
    "A CNN has many layers, um, right? Gradient descent is slow.",
]


@pytest.fixture
def extract(home, open_node):
    publish_tiny_encoder(home)
    stub = ConceptExtractorServiceStub(open_node(**BUILDERS).channel)
    return lambda *documents, **options: stub.Extract(pb.ExtractRequest(documents=documents, **options)).extractions


def test_variants_merge_and_each_mention_has_its_span_and_time(extract):
    [found] = extract({"subtitles": {"texts": CUES, "starts": [0, 5, 10, 15]}}, with_vectors=True)
    concepts = {concept.name: concept for concept in found.concepts}
    assert set(concepts) >= {"convolutional neural network", "gradient descent"}
    network = concepts["convolutional neural network"]
    assert [(" ".join(CUES)[each.start : each.end], each.time) for each in network.mentions] == [
        ("convolutional neural network", 5),
        ("CNN", 5),
        ("Convolutional neural networks", 10),
        ("CNN", 15),
    ]
    assert sum(value**2 for value in network.vector) == pytest.approx(1, abs=1e-3)
    assert not {word for name in concepts for word in name.lower().split()} & {"um", "okay", "guys", "music", "today"}
    assert found.fallback == pb.FALLBACK_UNTRAINED


def test_chinese_terms_come_without_particles(extract):
    text = "嗯，大家好。我们在训练数据集上运行二叉树算法。"
    text += "二叉树的遍历很重要。在训练数据集上，二叉树很快。训练数据集是关键。"
    names = {concept.name for concept in extract({"text": text})[0].concepts}
    assert {"二叉树", "训练数据集"} <= names
    assert not any(set(name) & set("的上嗯") for name in names)


def test_a_text_without_words_has_no_concepts_and_too_many_are_refused(extract):
    assert [len(found.concepts) for found in extract({}, {"text": " 12 ... "})] == [0, 0]
    with pytest.raises(grpc.RpcError, match="over the limit"):
        extract(*[{}] * 1025)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Hash Tables", "hash-table", True),
        ("matrices", "matrix", True),
        ("CPUs", "CPU", True),
        ("C++", "C", False),
        ("a cyclic graph", "acyclic graph", False),
    ],
)
def test_which_spellings_are_one_term(one, other, same):
    assert (key_of(one) == key_of(other)) == same


def test_a_dictionary_takes_the_longest_term_and_no_part_of_a_word():
    text = "Binary search trees beat research. Binary. Search!"
    found = Dictionary(["binary search", "binary search tree", "search"]).matches(text)
    assert [text[start:end] for start, end in found] == ["Binary search trees", "Search"]


def test_the_command_reads_tables_and_subtitles(home, waypost, tmp_path):
    publish_tiny_encoder(home)
    (tmp_path / "texts.csv").write_text(f"ID;Text\r\n007;{CUES[2]}\r\n", encoding="utf-8-sig")
    (tmp_path / "talk.srt").write_text(f"1\n00:01:05,000 --> 00:01:09,000\n{CUES[2]}\n")
    rows = waypost.rows("concepts", tmp_path / "texts.csv", tmp_path / "talk.srt")
    assert {(row["id"], row["time"]) for row in rows if row["concept"] == "gradient descent"} == {
        ("007", ""),
        ("talk.srt", "65.0"),
    }


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("Gradient descent minimises a loss function", ["Gradient descent", "loss function"]),
        ("The voltmeter measures voltage", ["voltmeter", "voltage"]),
    ],
)
def test_a_verb_that_looks_like_a_plural_ends_a_phrase(text, phrases):
    assert [text[start:end] for start, end in noun_phrases(words_in(text, "en"))] == phrases
