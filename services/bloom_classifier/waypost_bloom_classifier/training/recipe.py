"""How to fine-tune. Light to import."""

from dataclasses import dataclass
from typing import Self

from waypost_runtime.errors import invalid_argument

HEADS = ("softmax", "dense", "lstm", "bilstm", "lstm_dense", "bilstm_dense")
_SMALL_ENCODER, _ITS_LAYERS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 6
_PAPER_ENCODER = "google-bert/bert-base-multilingual-cased"


@dataclass(frozen=True)
class Recipe:
    head: str
    encoder: str
    layers: int | None
    epochs: int | None
    paper: bool
    warm_up: float = 0.1
    dropout: float = 0.1

    @classmethod
    def of(cls, head: str | None, encoder: str | None, layers: int | None, epochs: int | None, paper: bool) -> Self:
        if head and head not in HEADS:
            raise invalid_argument(f"there is no head {head!r}; choose from {', '.join(HEADS)}")
        if not encoder and not paper:
            encoder, layers = _SMALL_ENCODER, layers or _ITS_LAYERS
        return cls(head or "dense", encoder or _PAPER_ENCODER, layers, epochs, paper)
