"""From labelled texts to a folder that `Tagger` serves."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from waypost_concept_extractor import tags
from waypost_concept_extractor.training.fitting import examples_of, fit
from waypost_concept_extractor.training.labels import Labelled, evidence_of
from waypost_concept_extractor.training.network import Network
from waypost_concept_extractor.windows import Window, Windowing
from waypost_encoders.graph import Graph, padded
from waypost_encoders.training.export import export
from waypost_runtime.console import tell

# A small corpus gets more epochs.
_TOKENS_TO_SEE = 450_000
_FEWEST_EPOCHS, _MOST_EPOCHS = 2, 5
_PROBES = 8
_LEAST_AGREEMENT = 0.99


def tune(
    network: Network, texts: Sequence[Labelled], with_hints: bool, epochs: int | None, folder: Path
) -> dict[str, float]:
    tokenized = Windowing(network.tokenizer, network.window, with_hints).tokenize([text.document for text in texts])
    examples = [
        example
        for text, tokens in zip(texts, tokenized, strict=True)
        for example in examples_of(tokens, evidence_of(text, tokens))
    ]
    count = sum(len(example.window.tokens) for example in examples)
    epochs = epochs or min(max(round(_TOKENS_TO_SEE / count), _FEWEST_EPOCHS), _MOST_EPOCHS)
    tell(f"Fine-tuning on {len(texts):,} texts: {epochs} epochs of {count:,} tokens.")
    fit(network, examples, epochs)
    tell("Exporting.")
    probes = [example.window for example in examples[:: -(-len(examples) // _PROBES)]]
    return _export(network, probes, folder) | {"tokens": count, "epochs": epochs}


def _export(network: Network, probes: Sequence[Window], folder: Path) -> dict[str, float]:
    with torch.no_grad():
        scores = [network(*map(torch.from_numpy, padded([probe.tokens])))[0][0].numpy() for probe in probes]
    original = [tags.marginals(each[probe.own]) for each, probe in zip(scores, probes, strict=True)]

    def shared_chance() -> float:
        served = Graph(folder).run([probe.tokens for probe in probes], ["scores"])
        shared = [np.minimum(tags.marginals(each[probes[row].own]), original[row]) for row, (each,) in served]
        return float(np.concatenate(shared).sum(axis=1).mean())

    outputs = ["scores", "states"]
    precision, shared = export(
        network, outputs, network.tokenizer, network.window, folder, shared_chance, _LEAST_AGREEMENT
    )
    return {"bits": precision.bits, "export_agreement": shared}
