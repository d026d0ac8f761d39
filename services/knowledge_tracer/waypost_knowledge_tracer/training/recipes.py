"""Every model by name."""

from collections.abc import Iterator

import torch

from waypost_knowledge_tracer.models.tracer import Tracer
from waypost_knowledge_tracer.training import bkt, blend, dkt, factors, ktlf, ktts, mastery, ncd
from waypost_knowledge_tracer.training.task import Recipe, Task
from waypost_runtime.errors import invalid_argument

DEFAULT, WITH_PAL = "blend", "ncd_pal"
RECIPES: dict[str, Recipe] = {
    DEFAULT: blend.blend,
    "ktlf": ktlf.ktlf,
    "ktts": ktts.ktts,
    "lstmm": ktts.lstmm,
    "ncd": ncd.ncd,
    WITH_PAL: ncd.ncd,
    "irt": factors.irt,
    "mirt": factors.mirt,
    "qmirt": factors.qmirt,
    "lfa": factors.lfa,
    "pmf": factors.pmf,
    "qpmf": factors.qpmf,
    "dkt": dkt.dkt,
    "pdkt": dkt.pdkt,
    "bkt": bkt.bkt,
    "mastery": mastery.mastery,
}


def fitted(name: str, task: Task) -> Iterator[Tracer]:
    torch.manual_seed(task.seed)
    return RECIPES[name](task)


def model_named(name: str) -> str:
    """Also as the papers write it, such as "NCD + PAL"."""
    plain = "_".join(name.lower().replace("+", " ").replace("-", " ").split())
    if plain not in RECIPES:
        raise invalid_argument(f"there is no model {name!r}; choose from {', '.join(RECIPES)}")
    return plain
