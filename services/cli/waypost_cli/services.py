"""The services and model families that the command knows. A new one is added here."""

from importlib import import_module
from typing import TYPE_CHECKING

from waypost_bloom_classifier import commands as bloom_classifier
from waypost_catalog import commands as catalog
from waypost_concept_extractor import commands as concept_extractor
from waypost_dropout_scorer import commands as dropout_scorer
from waypost_embedding import commands as embedding
from waypost_enricher import commands as enricher
from waypost_guide import commands as guide
from waypost_knowledge_tracer import commands as knowledge_tracer
from waypost_log_ingest import commands as log_ingest
from waypost_pal import commands as pal
from waypost_resource_evaluator import commands as resource_evaluator
from waypost_runtime.console import tell

if TYPE_CHECKING:
    from waypost_runtime.methods import Service
    from waypost_runtime.node import Builder, Node

log_ingest.export.command("mastery")(knowledge_tracer.export_mastery)

COMMANDS = (
    pal.app,
    knowledge_tracer.app,
    dropout_scorer.app,
    resource_evaluator.app,
    concept_extractor.app,
    bloom_classifier.app,
    guide.app,
    log_ingest.app,
    catalog.app,
    enricher.app,
    embedding.app,
)
# In the order in which `train all` trains them.
TRAINABLES = {
    "concepts": concept_extractor.trainable,
    "bloom": bloom_classifier.trainable,
    "pal": pal.trainable,
    "tracer": knowledge_tracer.trainable,
    "difficulty": knowledge_tracer.trainable_difficulty,
    "dropout": dropout_scorer.trainable,
    "resources": resource_evaluator.trainable,
}


def _on_first_use(module: str) -> "Builder":
    """So that a command loads only the services that it calls."""
    return lambda node: import_module(module).build(node)


def _embedding(node: "Node") -> "Service":
    from waypost_embedding.service import build
    from waypost_runtime.errors import ServiceError

    try:
        embedding.ensure_encoder(node)
    except ServiceError as error:
        if "embedding" not in node.served:
            raise
        tell(f"Serving without a text encoder: {error.details()}")  # The other services need none to answer.
    return build(node)


BUILDERS: dict[str, "Builder"] = {
    "catalog": _on_first_use("waypost_catalog.service"),
    "embedding": _embedding,
    "log_ingest": _on_first_use("waypost_log_ingest.service"),
    "concept_extractor": _on_first_use("waypost_concept_extractor.service"),
    "bloom_classifier": _on_first_use("waypost_bloom_classifier.service"),
    "pal": _on_first_use("waypost_pal.service"),
    "knowledge_tracer": _on_first_use("waypost_knowledge_tracer.service"),
    "dropout_scorer": _on_first_use("waypost_dropout_scorer.service"),
    "resource_evaluator": _on_first_use("waypost_resource_evaluator.service"),
    "guide": _on_first_use("waypost_guide.service"),
    "enricher": _on_first_use("waypost_enricher.service"),
}
