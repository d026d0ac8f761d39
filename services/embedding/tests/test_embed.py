import grpc
import numpy as np
import pytest

from waypost.embedding.v1.embedding_pb2 import EmbedRequest
from waypost.embedding.v1.embedding_pb2_grpc import EmbeddingServiceStub
from waypost_embedding.encoder import Encoder
from waypost_embedding.service import MAX_CHARACTERS, MAX_TEXTS, build
from waypost_encoders import vectors
from waypost_registry.registry import Registry
from waypost_testing.encoders import DIMENSIONS, WINDOW, publish_tiny_encoder


@pytest.fixture
def stub(open_node):
    return EmbeddingServiceStub(open_node(embedding=build).channel)


@pytest.fixture
def embed(home, stub):
    publish_tiny_encoder(home)

    def call(*texts, **options):
        return np.array([vector.values for vector in stub.Embed(EmbedRequest(texts=texts, **options)).vectors])

    return call


def status_of(call):
    with pytest.raises(grpc.RpcError) as failure:
        call()
    return failure.value.code()


def test_vectors_have_unit_length_and_blank_texts_get_zeros(embed):
    found = embed("Sorting", "", "二叉树", " \n\t")
    assert found.shape == (4, DIMENSIONS)
    assert np.linalg.norm(found, axis=1) == pytest.approx([1, 0, 1, 0])
    assert len(embed()) == 0


def test_vectors_come_in_the_order_of_the_texts_whatever_their_lengths(home):
    encoder = Encoder(Registry(home).folder(publish_tiny_encoder(home)))
    texts = [f"lesson {number} " + "on graphs " * (number * 7 % 40) for number in range(60)]
    alone = np.concatenate([encoder.encode([text]) for text in texts])
    assert encoder.encode(texts) == pytest.approx(alone, abs=1e-6)


def test_every_part_of_a_long_text_counts_by_its_length(embed):
    long, short = embed("x " * 9 * WINDOW + "7 " * 3 * WINDOW, "x x x 7")
    assert long == pytest.approx(short, abs=1e-5)


def test_max_tokens_reads_only_the_start(embed):
    whole = embed("a b c d")
    assert embed("a b c d", max_tokens=2) == pytest.approx(embed("a b"))
    assert embed("a b c d", max_tokens=2) != pytest.approx(whole)


def test_a_promotion_changes_the_vectors_and_the_old_version_can_be_named(home, stub, embed):
    before = embed("Sorting")
    second = publish_tiny_encoder(home, seed=1)
    assert stub.Embed(EmbedRequest(texts=["Sorting"])).model_version == second
    assert embed("Sorting") != pytest.approx(before)
    assert embed("Sorting", model_version="embedding-1") == pytest.approx(before)
    assert status_of(lambda: embed("Sorting", model_version="embedding-9")) == grpc.StatusCode.NOT_FOUND


def test_without_an_encoder_the_error_says_what_to_run(stub):
    with pytest.raises(grpc.RpcError, match="waypost encoder publish") as failure:
        stub.Embed(EmbedRequest(texts=["Sorting"]))
    assert failure.value.code() == grpc.StatusCode.FAILED_PRECONDITION


def test_requests_past_the_limits_are_refused(embed):
    assert status_of(lambda: embed(*["a"] * (MAX_TEXTS + 1))) == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert status_of(lambda: embed("a" * (MAX_CHARACTERS + 1))) == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_checkpoint_stops_the_encoding(home):
    def too_late():
        raise TimeoutError

    encoder = Encoder(Registry(home).folder(publish_tiny_encoder(home)))
    with pytest.raises(TimeoutError):
        encoder.encode(["a " * 5000], checkpoint=too_late)


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reached the model."""
    texts, encode = [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda self, given, *rest: texts.extend(given) or encode(self, given, *rest))
    return texts


def test_a_text_is_encoded_once_until_it_is_pushed_out_of_memory(home, open_node, encoded, monkeypatch):
    monkeypatch.setenv("WAYPOST_EMBEDDING_CACHED_VECTORS", "2")
    publish_tiny_encoder(home)
    channel = open_node(embedding=build).channel
    for texts in ("aba", "a", "cdea", "b"):
        assert len(vectors.embed(channel, texts).values) == len(texts)
    assert "".join(encoded) == "abcdeb"


def test_only_vectors_asked_to_be_stored_survive_a_restart(home, open_node, encoded, database_url, monkeypatch):
    monkeypatch.setenv("WAYPOST_EMBEDDING_DATABASE_URL", database_url)
    publish_tiny_encoder(home)
    channel = open_node(embedding=build).channel
    before = vectors.embed(channel, ["a lesson", "a post"]).values
    vectors.embed(channel, ["a lesson"], store=True)

    restarted = open_node(embedding=build).channel
    assert np.array_equal(vectors.embed(restarted, ["a lesson", "a post"]).values, before)
    assert encoded == ["a lesson", "a post", "a post"]
    publish_tiny_encoder(home, seed=1)
    assert not np.array_equal(vectors.embed(restarted, ["a lesson"]).values, before[:1])


def test_stored_vectors_load_no_model_and_the_oldest_make_room(home, open_node, encoded, monkeypatch):
    monkeypatch.setenv("WAYPOST_EMBEDDING_STORED_VECTORS", "2")
    publish_tiny_encoder(home)
    vectors.embed(open_node(embedding=build).channel, "abc", store=True)
    restarted = open_node(embedding=build).channel
    with monkeypatch.context() as patch:
        patch.setattr(Encoder, "__init__", lambda *_: pytest.fail("the model was loaded"))
        vectors.embed(restarted, "bc")
    vectors.embed(restarted, "a")
    assert "".join(encoded) == "abca"


def test_the_client_splits_more_texts_than_a_call_holds(home, open_node):
    version = publish_tiny_encoder(home)
    channel = open_node(embedding=build).channel
    assert vectors.embed(channel, ["a"] * (MAX_TEXTS + 1)).values.shape == (MAX_TEXTS + 1, DIMENSIONS)
    assert vectors.embed(channel, []).model_version == version
