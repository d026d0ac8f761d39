import math
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash
from filelock import FileLock

from waypost_pal.model import FAMILY, FORMAT_VERSION, Model
from waypost_pal.training.config import MODELS
from waypost_pal.training.corpus import Corpus, read_corpus
from waypost_registry.manifest import Manifest, ModelFacts
from waypost_registry.registry import Registry
from waypost_runtime.console import tell
from waypost_runtime.errors import failed_precondition, invalid_argument
from waypost_runtime.node import Node

if TYPE_CHECKING:
    from waypost_pal.training.fitting import Previous

_WEIGHTS = "weights.safetensors"


def train_and_publish(node: Node, name: str, until: datetime | None, warm_start: bool = False) -> str:
    """Nothing is published before the model is whole. Returns its version; under torchrun, only in the first rank."""
    if name not in MODELS:
        raise invalid_argument(f"there is no model {name!r}; choose {' or '.join(MODELS)}")
    registry, config = Registry(node.home), MODELS[name]
    start = _start(registry, name, until) if warm_start else None
    corpus = read_corpus(node.channel, until)
    lengths = corpus.histories.lengths
    tell(f"Training on {lengths.sum():,} views by {len(lengths):,} learners of {len(corpus.library.ids):,} videos")

    # After the checks, since torch takes seconds to import.
    from safetensors.torch import save_file

    from waypost_pal.training.fitting import Training
    from waypost_pal.training.ranks import Ranks

    digest = _digest(corpus, config, start and start.version)
    checkpoint = node.home / "checkpoints" / f"pal-{digest}.safetensors"
    checkpoint.parent.mkdir(exist_ok=True)
    with Ranks.joined() as ranks:
        if not ranks.agree(int(digest[:12], 16)):
            raise failed_precondition("the ranks read different data, since it is changing; fix it with --until")
        training = Training(corpus, config, _previous(registry, start) if start else None, ranks, checkpoint)
        if ranks.own:
            training.assist()
            return ""
        with FileLock(checkpoint.with_name("pal.lock")):  # A second training waits its turn.
            for stale in set(checkpoint.parent.glob("pal-*")) - {checkpoint}:
                stale.unlink()
            model, weights, metrics = training.fit()
    if metrics:
        tell(f"On held-out last views: NDCG@10 {metrics['ndcg_10']:.3f}, recall@10 {metrics['recall_10']:.3f}")

    def write(folder: Path) -> None:
        model.save(folder)
        save_file(weights, folder / _WEIGHTS)

    facts = ModelFacts(
        name=name,
        format_version=FORMAT_VERSION,
        settings=asdict(config) | {"started_from": start and start.version},
        metrics=metrics,
        data_end=corpus.end,
        builds_on=[corpus.encoder_version] if corpus.encoder_version else [],
    )
    version = registry.publish(FAMILY, facts, write).version
    checkpoint.unlink(missing_ok=True)
    return version


def _start(registry: Registry, name: str, until: datetime | None) -> Manifest:
    live = registry.live_version(FAMILY)
    if not live or (manifest := registry.verified(live)).name != name:
        raise failed_precondition(f"--warm-start needs a live model named {name}")
    if until and manifest.data_end and manifest.data_end > until:
        raise failed_precondition(f"{live} has learned from views after --until; train without --warm-start")
    return manifest


def _previous(registry: Registry, manifest: Manifest) -> "Previous":
    from safetensors.torch import load_file

    from waypost_pal.training.fitting import Previous

    folder, end = registry.folder(manifest.version), manifest.data_end
    return Previous(Model.load(folder), load_file(folder / _WEIGHTS), end.timestamp() if end else math.inf)


def _digest(corpus: Corpus, *settings: object) -> str:
    """A checkpoint serves only a training of the same data in the same way."""
    digest, histories = xxhash.xxh3_128(repr((corpus.library.ids, settings)).encode()), corpus.histories
    courses = corpus.library.syllabus.courses
    for values in (histories.videos, histories.times, histories.ends, courses, corpus.text_vectors):
        digest.update(values.tobytes())
    return digest.hexdigest()
