import shutil
import tempfile
from dataclasses import asdict
from functools import partial
from pathlib import Path

from waypost_bloom_classifier.networks import CALIBRATION_FILE, DEFAULT, FAMILY, FORMAT_VERSION, FineTuned
from waypost_bloom_classifier.training.examples import Examples
from waypost_bloom_classifier.training.recipe import Recipe
from waypost_registry.manifest import ModelFacts
from waypost_registry.registry import Registry
from waypost_runtime.console import tell
from waypost_runtime.node import Node

_HELD_OUT, _MOST_HELD_OUT, _PROBES = 0.1, 1000, 200
_LEAST_AGREEMENT = 0.98


def publish_default(node: Node) -> str:
    """A version without files, so that the shipped model can be made live again and rolled back to."""
    facts = ModelFacts(name=DEFAULT, format_version=FORMAT_VERSION)
    return Registry(node.home).publish(FAMILY, facts, lambda _: None).version


def train_and_publish(node: Node, examples: Examples, recipe: Recipe) -> str:
    # Torch takes seconds to import, which `train all` should not pay where there is nothing to train on.
    from waypost_bloom_classifier.training.scoring import calibration_of, figures
    from waypost_bloom_classifier.training.tuning import logits_of, tune
    from waypost_encoders.training.export import export

    learned, held_out = examples.split(min(_HELD_OUT, _MOST_HELD_OUT / len(examples)))
    tell(f"Fine-tuning {recipe.encoder} on {len(learned):,} texts")
    network = tune(learned, held_out, recipe)
    probes = held_out.texts[:: len(held_out) // _PROBES + 1]
    chosen = logits_of(network, probes).argmax(1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def agreement() -> float:
            return float((FineTuned(folder).logits(probes).argmax(1) == chosen).mean())

        precision, _ = export(
            network, ["logits"], network.tokenizer, network.window, folder, agreement, _LEAST_AGREEMENT
        )
        logits = FineTuned(folder).logits(held_out.texts)
        calibration = calibration_of(logits, held_out.labels)
        (folder / CALIBRATION_FILE).write_text(calibration.model_dump_json(), encoding="ascii")
        metrics = figures(calibration.applied(logits), held_out.labels)
        tell(f"On held-out texts: macro-F1 {metrics['macro_f1']:.3f}, top level {metrics['top_level']:.3f}")
        settings = asdict(recipe) | {"bits": precision.bits}
        facts = ModelFacts(name=recipe.head, format_version=FORMAT_VERSION, settings=settings, metrics=metrics)
        return Registry(node.home).publish(FAMILY, facts, partial(shutil.copytree, folder, dirs_exist_ok=True)).version
