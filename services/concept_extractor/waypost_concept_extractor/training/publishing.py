"""`waypost train concepts`, from the texts to a published model."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from waypost_concept_extractor.files import Text
from waypost_concept_extractor.messages import document_from
from waypost_concept_extractor.settings import DICTIONARY_FILE, FAMILY, FORMAT_VERSION, MINING, ConceptSettings
from waypost_concept_extractor.tagger import Tagger, TaggerSettings
from waypost_concept_extractor.training.corpus import languages_of, sample
from waypost_concept_extractor.training.distant import label_distantly
from waypost_concept_extractor.training.labels import Labelled
from waypost_concept_extractor.training.scoring import LOWEST_CUT, agreement, best_cut, names_from
from waypost_registry.manifest import ModelFacts
from waypost_registry.registry import Registry
from waypost_runtime.console import tell
from waypost_runtime.errors import failed_precondition
from waypost_runtime.node import Node

DISTANT_CUT = 0.85
_ENGLISH_ENCODER = "FacebookAI/roberta-base"
_MULTILINGUAL_ENCODER = "FacebookAI/xlm-roberta-base"
# Distilled from XLM-RoBERTa, and four times as quick. With distant labels, their noise is the limit, not the encoder.
_DISTANT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MOST_LABELLED_BYTES, _MOST_DISTANT_BYTES = 5_000_000, 600_000
_HELD_OUT = 0.1
_FEWEST_SPANS = 50
_LEAST_RECALL = 0.25


@dataclass(frozen=True)
class Plan:
    name: str
    distant: bool
    glossary: Sequence[str] | None = None
    encoder: str | None = None
    epochs: int | None = None
    cut: float | None = None


def publish_mining(node: Node) -> str:
    """A version without files, so that mining can be made live again and rolled back to."""
    facts = ModelFacts(name=MINING, format_version=FORMAT_VERSION)
    return Registry(node.home).publish(FAMILY, facts, lambda _: None).version


def train_and_publish(node: Node, texts: Sequence[Text], plan: Plan) -> str:
    if plan.distant:
        labelled, dictionary = label_distantly(node.channel, sample(texts, _MOST_DISTANT_BYTES), plan.glossary)
    else:
        labelled = [
            Labelled(document_from(text.document), text.spans or ()) for text in sample(texts, _MOST_LABELLED_BYTES)
        ]
        dictionary = sorted({name for text in labelled for name in text.names})
    if (spans := sum(len(text.concepts) for text in labelled)) < _FEWEST_SPANS or len(labelled) < 2:
        raise failed_precondition(
            f"the concept tagger needs {_FEWEST_SPANS} labelled mentions in at least 2 texts; "
            f"it found {spans} in {len(labelled)}"
        )
    languages = languages_of(text.document for text in labelled)
    settings = TaggerSettings(
        encoder=plan.encoder or ConceptSettings().encoder or _default_encoder(plan.distant, languages),
        cut=plan.cut or DISTANT_CUT,
        languages=languages,
        with_hints=any(any(text.document.hints) for text in labelled),
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        settings, metrics = _train(labelled, settings, plan, folder)
        (folder / DICTIONARY_FILE).write_text(json.dumps(dictionary, ensure_ascii=False), encoding="utf-8")
        facts = ModelFacts(
            name=plan.name, format_version=FORMAT_VERSION, settings=settings.model_dump(), metrics=metrics
        )
        return Registry(node.home).publish(FAMILY, facts, partial(shutil.copytree, folder, dirs_exist_ok=True)).version


def _default_encoder(distant: bool, languages: list[str]) -> str:
    return _DISTANT_ENCODER if distant else _ENGLISH_ENCODER if languages == ["en"] else _MULTILINGUAL_ENCODER


def _train(
    labelled: Sequence[Labelled], settings: TaggerSettings, plan: Plan, folder: Path
) -> tuple[TaggerSettings, dict[str, float]]:
    # Torch takes seconds to import, which `train all` should not pay where there is nothing to train on.
    from waypost_concept_extractor.training.network import Network
    from waypost_concept_extractor.training.tuning import tune
    from waypost_encoders.training.hub import fetch

    count = max(1, round(_HELD_OUT * len(labelled)))
    held_out, seen = labelled[:count], labelled[count:]
    network = Network(fetch(settings.encoder, "--encoder"))
    metrics = tune(network, seen, settings.with_hints, plan.epochs, folder)
    cut = plan.cut or (DISTANT_CUT if plan.distant else None)
    tagger = Tagger(folder, settings.model_copy(update={"cut": cut or LOWEST_CUT}))
    found = list(tagger.extract([text.document for text in held_out]))
    meant = [text.names for text in held_out]
    cut = cut or best_cut(found, meant)
    figures = agreement(names_from(found, cut), meant)
    against = "the dictionary's matches" if plan.distant else "their labels"
    shown = ", ".join(f"{name} {value:.3f}" for name, value in figures.items())
    tell(f"On {count:,} held-out texts, against {against}, with a cut of {cut:.2f}: {shown}.")
    if any(meant) and figures["recall"] < _LEAST_RECALL:
        raise failed_precondition(
            "the tagger finds too few of the known concepts and was not published; give it more text"
        )
    return settings.model_copy(update={"cut": cut}), metrics | figures
