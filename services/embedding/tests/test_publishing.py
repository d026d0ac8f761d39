import json
import socket

import grpc
import numpy as np
import pytest
import torch
import transformers

from waypost.embedding.v1.embedding_pb2 import EmbedRequest
from waypost.embedding.v1.embedding_pb2_grpc import EmbeddingServiceStub
from waypost_embedding import publishing
from waypost_embedding.commands import ensure_encoder
from waypost_embedding.encoder import Encoder
from waypost_embedding.service import build
from waypost_embedding.settings import DEFAULT_ENCODER
from waypost_embedding.training import export
from waypost_embedding.training.source import read_source
from waypost_encoders.graph import GRAPH_FILE
from waypost_registry.registry import Registry
from waypost_testing.bert import write_tiny_bert
from waypost_testing.encoders import publish_tiny_encoder

TEXTS = ["Binary search", "Why the mean of a sample varies", "7"]


def add_pooling(folder, flag, *more_modules):
    modules = [{"type": f"sentence_transformers.models.{name}", "path": name} for name in ("Pooling", *more_modules)]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "Pooling").mkdir()
    (folder / "Pooling" / "config.json").write_text(json.dumps({f"pooling_mode_{flag}": True}))


def original_states(folder, text):
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt").input_ids
    with torch.no_grad():
        return transformers.AutoModel.from_pretrained(folder)(tokens).last_hidden_state[0].numpy()


def cosine(first, second):
    return np.dot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.fixture
def bert(tmp_path, monkeypatch):
    """A tiny BERT in a Hugging Face folder, and an empty cache of exports."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return write_tiny_bert(tmp_path / "bert")


def test_a_folder_is_exported_once_and_served_like_the_original(bert, home, tmp_path, open_node, monkeypatch):
    monkeypatch.setenv("WAYPOST_EMBEDDING_ENCODER", str(bert))
    publish_tiny_encoder(home)
    node = open_node(embedding=build)
    ensure_encoder(node)
    ensure_encoder(node)
    response = EmbeddingServiceStub(node.channel).Embed(EmbedRequest(texts=[*TEXTS, "far past the window " * 50]))
    assert response.model_version == "embedding-2"
    assert Registry(home).manifest("embedding-2").metrics["bits"] == 8
    for text, vector in zip(TEXTS, response.vectors, strict=False):
        assert cosine(vector.values, original_states(bert, text).mean(axis=0)) > 0.99

    monkeypatch.setattr(publishing, "_export", lambda *_: pytest.fail("exported again"))
    (Registry(home).folder("embedding-2") / GRAPH_FILE).write_bytes(b"damaged")
    assert publishing.publish_unless_live(home, str(bert)) == "embedding-3"
    other = tmp_path / "other"
    assert Encoder(Registry(other).folder(publishing.publish_unless_live(other, str(bert)))).dimensions == 32


def test_full_precision_is_kept_where_eight_bits_change_the_vectors(bert, tmp_path, monkeypatch):
    add_pooling(bert, "cls_token")
    monkeypatch.setattr(export, "_LEAST_COSINE", 0.999999)
    assert export.export_encoder(read_source(str(bert)), tmp_path)["bits"] == 32
    assert cosine(Encoder(tmp_path).encode(TEXTS)[0], original_states(bert, TEXTS[0])[0]) > 0.9999


def test_a_live_encoder_stays_when_the_settings_name_none(home, open_node):
    version = publish_tiny_encoder(home)
    ensure_encoder(open_node(embedding=build))
    assert [manifest.version for manifest in Registry(home).manifests()] == [version]


@pytest.mark.parametrize(("pooling", "cause"), [(["max_tokens"], "pools by max"), (["mean_tokens", "Dense"], "Dense")])
def test_an_encoder_that_would_give_other_vectors_is_refused(bert, pooling, cause):
    add_pooling(bert, *pooling)
    with pytest.raises(grpc.RpcError, match=cause):
        read_source(str(bert))


def test_a_wrong_folder_is_named(tmp_path):
    with pytest.raises(grpc.RpcError, match="is not an encoder"):
        read_source(str(tmp_path))
    with pytest.raises(grpc.RpcError, match="neither a folder nor a name"):
        read_source(str(tmp_path / "missing"))


def test_a_hub_out_of_reach_gives_a_clear_error_and_publishes_nothing(home, tmp_path, open_node, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        for cache in ("XDG_CACHE_HOME", "HF_HUB_CACHE"):
            monkeypatch.setenv(cache, str(tmp_path / cache))
        with pytest.raises(grpc.RpcError, match=r"Could not download .* WAYPOST_EMBEDDING_ENCODER"):
            ensure_encoder(open_node(embedding=build))
    assert Registry(home).manifests() == []


def test_the_default_encoder_matches_its_original_and_joins_languages(open_node):
    node = open_node(embedding=build)
    ensure_encoder(node)
    stub = EmbeddingServiceStub(node.channel)
    texts = ["The causes of the French Revolution", "法国大革命的原因", "How to sort an array quickly"]
    english, chinese, unrelated = (vector.values for vector in stub.Embed(EmbedRequest(texts=texts)).vectors)
    assert cosine(english, chinese) > 0.7 > 0.3 > cosine(english, unrelated)
    assert cosine(english, original_states(read_source(DEFAULT_ENCODER).folder, texts[0]).mean(axis=0)) > 0.99
