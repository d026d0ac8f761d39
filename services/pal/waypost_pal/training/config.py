"""The training defaults. One set serves every data set; it was chosen on each learner's last stored view."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class PalConfig:
    width: int = 64
    blocks: int = 2
    heads: int = 4
    window: int = 32  # the views that PAL reads
    dropout: float = 0.05
    initial_scale: float = 0.1  # the spread of the first embeddings
    mask_share: float = 0.15  # of the views in a bidirectional batch
    bidirectional_share: float = 0.1  # of the batches; the others are last-position samples
    batch_views: int = 1024
    learning_rate: float = 0.015  # AdamW, for embeddings, biases and norms
    matrix_learning_rate: float = 0.04  # Muon, for the other weights
    weight_decay: float = 0.02
    max_epochs: int = 20
    most_views: int = 1_000_000  # stop after the epoch that passes this many, counted over all epochs
    least_gain: float = 0.06  # stop when an epoch cuts the held-out loss by a smaller share than this


@dataclass(frozen=True)
class RankerConfig:
    width: int = 64
    examples: int = 30_000  # about this many of the learners' latest views train the ranker
    folds: int = 10  # an example's counts come from the other folds' learners
    blended_share: float = 0.3  # of the folds, whose examples PAL does not see until it has scored them
    new_share: float = 0.02  # of the videos, which pose as new in a fold
    max_epochs: int = 10
    most_samples: int = 200_000  # over all epochs
    batch_size: int = 128
    learning_rate: float = 0.005
    weight_decay: float = 0.1
    dropout: float = 0.15  # of the input channels


@dataclass(frozen=True)
class TrainingConfig:
    pal: PalConfig | None = field(default_factory=PalConfig)
    ranker: RankerConfig = field(default_factory=RankerConfig)
    seed: int = 0


ALONE = PalConfig(most_views=5_000_000, least_gain=0.005)  # In the studies no ranker makes up for a short training.
MODELS = {"pal": TrainingConfig(), "counts": TrainingConfig(pal=None)}
