import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import grpc
import numpy as np
import pytest
import torch

from waypost.log_ingest.v1.event_pb2 import Event
from waypost.log_ingest.v1.log_ingest_pb2 import RecordEventsRequest
from waypost.pal.v1 import pal_pb2 as pb
from waypost_pal.histories import Histories
from waypost_pal.model import Model
from waypost_pal.tokens import MASK, tokenize
from waypost_pal.training.config import MODELS, PalConfig
from waypost_pal.training.corpus import read_corpus
from waypost_pal.training.counting import Counter
from waypost_pal.training.evaluation import evaluate
from waypost_pal.training.export import export_pal
from waypost_pal.training.fitting import Training
from waypost_pal.training.network import Pal
from waypost_pal.training.pretraining import Pretraining
from waypost_pal.training.ranks import Ranks
from waypost_registry.registry import Registry
from waypost_testing.processes import free_port, python_environment


def random_histories(learners, videos, longest):
    random = np.random.default_rng(0)
    owners = np.arange(learners).repeat(random.integers(1, longest, learners))
    times = np.where(random.random(len(owners)) < 0.1, np.nan, random.exponential(900, len(owners)).cumsum())
    return Histories.from_views(owners, random.integers(videos, size=len(owners)), times, learners)


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = Pal(PalConfig(), np.zeros((30, 64), np.float32), np.arange(30) % 3).eval().requires_grad_(False)
    network.positions.normal_()
    network.pauses.normal_()
    return network


def test_the_served_graph_gives_what_training_computes(network):
    histories = random_histories(20, 30, 50)
    tokens, pauses, last = map(torch.from_numpy, tokenize(histories, network.window))
    table = network.table()
    after_every_token = network.predict_after(table[tokens, :-1], table[MASK, :-1], pauses)
    trained = network.logits(network.table(), after_every_token[torch.arange(20), last]).numpy()
    served = export_pal(network)
    np.testing.assert_allclose(served.logits(histories), trained, atol=1e-4)
    for row in range(20):  # Alone, there is no padding and no later token to see.
        np.testing.assert_allclose(served.logits(histories[row : row + 1])[0], trained[row], atol=1e-4)


def test_cls_sees_the_whole_history_but_no_padding(network):
    def cls(*videos):
        tokens = torch.tensor([[0, *videos]])
        return network.encode(network.table()[tokens, :-1], torch.zeros_like(tokens), torch.tensor([3]))[0, 0]

    assert torch.allclose(cls(5, 6, 7), cls(5, 6, 7, 9), atol=1e-5)
    assert not torch.allclose(cls(5, 6, 7), cls(5, 6, 8), atol=1e-3)


def test_counts_without_a_fold_are_those_of_the_other_learners():
    histories, folds = random_histories(40, 12, 30), np.arange(40) % 4
    counts = Counter(histories, folds, 12).counts(without_fold=1)
    right_after, soon_after = np.zeros((2, 12, 12), int)
    for start, end in zip(histories.starts[folds != 1], histories.ends[folds != 1], strict=True):
        videos = histories.videos[start:end].tolist()
        for video in set(videos[1:]) - {videos[0]}:
            before = videos[: videos.index(video)]
            right_after[before[-1], video] += 1
            soon_after[list(set(before[-20:])), video] += 1
    keys = np.arange(12)[:, None] << 24 | np.arange(12)
    np.testing.assert_array_equal(counts.steps(keys), [right_after, soon_after])


def test_views_that_follow_no_pattern_cannot_be_predicted(empty):
    """A leak of held-out views, into PAL or the counts, would lift a figure above chance."""
    random = np.random.default_rng(0)
    for learner in range(200):
        empty.watch(str(learner), *map(str, random.choice(200, 5, replace=False)), day=learner)
    corpus = read_corpus(empty.node.channel)
    rows = evaluate(corpus)
    assert [(row["ranker"], row["learners"]) for row in rows] == [
        (name, 200) for name in ("popularity", "pal", "counts", "blend")
    ]
    assert max(row["recall_10"] for row in rows) < 0.12
    assert Training(corpus, MODELS["pal"]).fit().metrics["recall_10"] < 0.16


def test_evaluation_finds_a_pattern_and_publishes_nothing(school, home):
    ndcg = {row["ranker"]: row["ndcg_10"] for row in evaluate(read_corpus(school.node.channel))}
    assert min(ndcg["pal"], ndcg["counts"], ndcg["blend"]) > 0.8 > ndcg["popularity"]
    assert len(Registry(home).manifests("pal")) == 2


def test_a_seed_fixes_the_model_and_saving_keeps_it(school, home):
    corpus = read_corpus(school.node.channel)
    models = Training(corpus, MODELS["pal"]).fit().model, Model.load(home / "models/pal-2")
    prefixes = replace(corpus.histories, ends=corpus.histories.ends - 1)
    fresh, loaded = (model.fitted(corpus.library).rank(prefixes, np.ones(60, bool), 10) for model in models)
    np.testing.assert_allclose(fresh.scores, loaded.scores, atol=1e-3)


def test_a_published_model_names_no_learner(trained_home):
    files = list((trained_home / "models/pal-2").iterdir())
    assert {file.suffix for file in files} == {".json", ".onnx", ".safetensors"}
    assert not any(b"-fan-" in file.read_bytes() for file in files)


def test_staff_and_later_views_are_left_out(school, home):
    school.watch("teacher", "law0", "draft")
    enrolment = Event(kind="EVENT_KIND_ENROLMENT", learner_id="teacher", course_id="law", role="teacher")
    school.log.RecordEvents(RecordEventsRequest(events=[enrolment]))
    school.watch("late", "law0", "future", day=100)
    until = school.origin + timedelta(days=50)
    version = school.train("counts", until)
    assert not {"draft", "future"} & set(Model.load(home / "models" / version).video_ids)
    assert school.origin < Registry(home).manifest(version).data_end <= until


def test_five_learners_are_enough_and_four_are_refused(empty):
    for learner in range(4):
        empty.watch(str(learner), "a", "b")
    with pytest.raises(grpc.RpcError, match=r"at least 5 learners.*it found 4"):
        empty.train()
    empty.watch("4", "c", "d", "c")
    empty.train()
    answer = empty.ask(["a"])
    assert (answer.fallback, answer.recommendations[0].video_id) == (pb.FALLBACK_UNSPECIFIED, "b")


def test_a_run_that_stops_while_saving_leaves_the_served_model(school, monkeypatch):
    def save_half(model, folder):
        (folder / "ranker.onnx").write_bytes(b"half")
        raise KeyboardInterrupt

    before = school.ask("art-fan-1")
    monkeypatch.setattr(Model, "save", save_half)
    with pytest.raises(KeyboardInterrupt):
        school.train("counts")
    assert school.ask("art-fan-1") == before


def test_the_search_in_8_bits_finds_the_exact_best_unwatched_videos():
    torch.manual_seed(0)
    network = Pal(PalConfig(), np.zeros((5000, 64), np.float32), np.arange(5000) % 50)
    network.tokens[:, -1].normal_()
    served, histories = export_pal(network), random_histories(50, 5000, 40)
    logits, picks = served.logits(histories), served.guess(histories).picks
    owners, places = histories.views()
    logits[owners, histories.videos[places]] = -np.inf
    assert np.isfinite(np.take_along_axis(logits, picks, 1)).all()
    assert all(set(best) <= set(own) for best, own in zip(np.argsort(-logits)[:, :10], picks, strict=True))


def chains(videos):
    """Each learner watches eight videos in a row."""
    starts = np.random.default_rng(0).integers(videos - 8, size=3000)
    return Histories.from_views(
        np.arange(3000).repeat(8), (starts[:, None] + np.arange(8)).ravel(), np.zeros(24_000), 3000
    )


def pretraining(histories, videos, epochs, checkpoint=None):
    torch.manual_seed(0)
    config = PalConfig(max_epochs=epochs, least_gain=-1)
    network = Pal(config, np.zeros((videos, 64), np.float32), np.zeros(videos, np.int64))
    return Pretraining(network, config, histories, 0, Ranks(), checkpoint)


def test_a_sampled_softmax_learns_a_large_catalogue():
    histories = chains(2100)
    cases, training = histories.before_last(1), pretraining(histories, 2100, 5)
    served = export_pal(training.until_stalled(histories.cut_at(cases), cases))
    assert (served.guess(cases[:250]).picks[:, 0] == histories.videos[cases.ends[:250]]).mean() > 0.7


def test_a_resumed_training_ends_where_an_unbroken_one_does(tmp_path):
    histories = chains(40)[:150]
    cases, checkpoint = histories.before_last(1), tmp_path / "checkpoint.safetensors"

    def stop(loss, network):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pretraining(histories, 40, 2, checkpoint).until_stalled(histories, cases, stop)
    epochs = []
    resumed = pretraining(histories, 40, 2, checkpoint).until_stalled(histories, cases, lambda *_: epochs.append(1))
    assert len(epochs) == 1
    assert torch.equal(resumed.tokens, pretraining(histories, 40, 2).until_stalled(histories, cases).tokens)


def test_a_warm_start_keeps_what_was_learned_and_adds_what_is_new(school, home):
    for learner in range(25):
        school.watch(f"new-{learner}", "law18", "law19", "sequel", day=60 + learner)
    version = school.train(warm_start=True)
    assert Registry(home).manifest(version).settings["started_from"] == "pal-2"
    assert school.videos(["law18", "law19"])[0] == "sequel"
    assert school.videos(["art0", "art1", "art2", "art3"])[0] == "art9"
    with pytest.raises(grpc.RpcError, match="has learned from views after"):
        school.train(until=school.origin, warm_start=True)


def test_two_ranks_publish_one_model(school, home):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command = [
        *torchrun,
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
        "-m",
        "waypost_cli",
        "train",
        "pal",
    ]
    done = subprocess.run(
        command, env=python_environment(GLOO_SOCKET_IFNAME="lo"), capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == ["pal-3"]
    assert Registry(home).manifest("pal-3").metrics["ndcg_10"] > 0.8
    assert not list(home.glob("checkpoints/pal-*"))
