from dataclasses import asdict
from datetime import datetime

from waypost_pal.model import FAMILY, FORMAT_VERSION
from waypost_pal.training.config import MODELS
from waypost_pal.training.corpus import read_corpus
from waypost_registry.manifest import ModelFacts
from waypost_registry.registry import Registry
from waypost_runtime.console import tell
from waypost_runtime.errors import invalid_argument
from waypost_runtime.node import Node


def train_and_publish(node: Node, name: str, until: datetime | None) -> str:
    """Nothing is written before the model is whole. Returns its version."""
    if name not in MODELS:
        raise invalid_argument(f"there is no model {name!r}; choose {' or '.join(MODELS)}")
    corpus = read_corpus(node.channel, until)
    lengths = corpus.histories.lengths
    tell(f"Training on {lengths.sum():,} views by {len(lengths):,} learners of {len(corpus.library.ids):,} videos")

    from waypost_pal.training.fitting import fit  # After the checks, since torch takes seconds to import.

    model, metrics = fit(corpus, MODELS[name])
    tell(f"On held-out last views: NDCG@10 {metrics['ndcg_10']:.3f}, recall@10 {metrics['recall_10']:.3f}")
    facts = ModelFacts(
        name=name, format_version=FORMAT_VERSION, settings=asdict(MODELS[name]), metrics=metrics, data_end=corpus.end
    )
    return Registry(node.home).publish(FAMILY, facts, model.save).version
