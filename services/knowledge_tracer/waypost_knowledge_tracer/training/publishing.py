from datetime import datetime

from waypost_knowledge_tracer.model import FAMILY, FORMAT_VERSION, Model
from waypost_knowledge_tracer.training.corpus import Corpus
from waypost_knowledge_tracer.training.mastery import mastery
from waypost_knowledge_tracer.training.metrics import figures
from waypost_registry.manifest import ModelFacts
from waypost_registry.registry import Registry
from waypost_runtime.console import tell
from waypost_runtime.node import Node


def train_and_publish(node: Node, name: str | None, until: datetime | None) -> str:
    """Nothing is written before the model is whole. Returns its version."""
    corpus = Corpus.read(node.channel, until)

    # After the checks, since torch takes seconds to import.
    from waypost_knowledge_tracer.training.recipes import DEFAULT, WITH_PAL, fitted, model_named

    name = model_named(name or DEFAULT)
    if name == WITH_PAL:
        corpus = corpus.with_pal(node.channel, until)
    task, bank = corpus.task(), corpus.bank
    sizes = (
        f"{len(task.answers):,} answers by {len(corpus.learner_ids):,} learners to {bank.known_questions:,} questions"
    )
    tell(f"Training {name} on {sizes}")
    held, tracers, (early_mastery, whole_mastery) = task.answers[task.held], fitted(name, task), mastery(corpus.task())
    metrics = figures(next(tracers).trace_many(held, bank), held.correct)
    if own := figures(early_mastery.trace_many(held, bank), held.correct).get("auc"):
        metrics["mastery_auc"] = own
    tell(f"On held-out learners: {', '.join(f'{figure} {value:.3f}' for figure, value in metrics.items())}")
    model = Model(next(tracers), whole_mastery, bank.vocabulary, corpus.pal_version)
    builds_on = [corpus.pal_version] if corpus.pal_version else []
    facts = ModelFacts(
        name=name, format_version=FORMAT_VERSION, metrics=metrics, data_end=corpus.end, builds_on=builds_on
    )
    return Registry(node.home).publish(FAMILY, facts, model.save).version
