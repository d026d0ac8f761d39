"""A published model: a tracer, the mastery read-out, and the questions that they know."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from waypost_knowledge_tracer.bank import Vocabulary
from waypost_knowledge_tracer.folders import read_value, write_value
from waypost_knowledge_tracer.mastery import Mastery
from waypost_knowledge_tracer.models.bkt import Bkt
from waypost_knowledge_tracer.models.blend import Blend
from waypost_knowledge_tracer.models.factors import Factors, Lfa, Qmirt
from waypost_knowledge_tracer.models.ktlf import Ktlf
from waypost_knowledge_tracer.models.ktts import Ktts
from waypost_knowledge_tracer.models.ncd import Ncd
from waypost_knowledge_tracer.models.recurrent import Recurrent
from waypost_knowledge_tracer.models.tracer import Tracer

FAMILY = "tracer"
FORMAT_VERSION = 1

_KINDS = {kind.__name__: kind for kind in (Bkt, Blend, Factors, Ktlf, Ktts, Lfa, Mastery, Ncd, Qmirt, Recurrent)}


@dataclass(frozen=True)
class _Contents:
    kind: str
    mastery: Mastery
    vocabulary: Vocabulary
    pal_version: str


@dataclass(frozen=True)
class Model:
    """The defaults are what an untrained system answers with."""

    tracer: Tracer = field(default_factory=Mastery)
    mastery: Mastery = field(default_factory=Mastery)
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    pal_version: str = ""  # whose vectors of learners the tracer reads

    def save(self, folder: Path) -> None:
        write_value(
            folder, "model", _Contents(type(self.tracer).__name__, self.mastery, self.vocabulary, self.pal_version)
        )
        write_value(folder, "tracer", self.tracer)

    @classmethod
    def load(cls, folder: Path) -> Self:
        contents = read_value(folder, "model", _Contents)
        tracer: Tracer = read_value(folder, "tracer", _KINDS[contents.kind])
        return cls(tracer, contents.mastery, contents.vocabulary, contents.pal_version)
