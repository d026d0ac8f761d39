"""The test-aware attention CNN (Huang et al. 2017)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from waypost_encoders.training.dropout import Dropout
from waypost_knowledge_tracer.answers import Flags, Floats, Ints, logit
from waypost_knowledge_tracer.difficulty.model import Worded, network_inputs, parts_of
from waypost_knowledge_tracer.graphs import Graph
from waypost_knowledge_tracer.training.lexicons import lexicon_of
from waypost_knowledge_tracer.training.loop import Objective, Schedule, descend, floats
from waypost_knowledge_tracer.training.sequences import export
from waypost_knowledge_tracer.words import Lexicon

_WORDS, _WIDTH, _BATCH, _RUN = 32, 32, 64, 4
_SCHEDULE = Schedule(epochs=6, rate=0.004, weight_decay=0.05, least_steps=150)


class _Tacnn(nn.Module):
    def __init__(self, words: nn.Embedding, mean: float, random: np.random.Generator) -> None:
        super().__init__()
        self.words, self.dropout = words, Dropout(0.2, random)
        self.layers = nn.ModuleList(nn.Conv1d(_WIDTH, _WIDTH, 3, padding=2) for _ in range(2))  # wide convolutions
        self.hidden, self.output = nn.Linear(3 * _WIDTH, _WIDTH), nn.Linear(_WIDTH, 1)
        self.output.bias.data[:] = float(logit(np.array(mean)))
        self.output.weight.data *= 0.1

    def forward(self, words: Tensor, asked: Tensor, passage: Tensor, options: Tensor) -> tuple[Tensor, Tensor]:
        states = self.dropout(self.words(words)).transpose(1, 2)
        for layer in self.layers:
            states = functional.max_pool1d(layer(states).relu(), 2)
        sentences = states.amax(2)
        question = sentences[asked]  # [questions, 1, width]

        def attended(rows: Tensor) -> tuple[Tensor, Tensor]:
            vectors, present = sentences[rows], rows > 0
            cosines = functional.cosine_similarity(vectors, question, 2) * present
            # The root keeps long passages in range, and still lets their length tell.
            return (cosines[..., None] * vectors).sum(1) / (present.sum(1, keepdim=True) + 1.0).sqrt(), cosines

        (of_passage, attention), (of_options, _) = attended(passage), attended(options)
        joined = self.dropout(torch.cat([question[:, 0], of_passage, of_options], 1))
        return self.output(self.hidden(joined).tanh())[:, 0].sigmoid(), attention


class _Fit(Objective):
    def __init__(self, network: _Tacnn, inputs: dict[str, Ints], targets: Floats, tests: Ints) -> None:
        super().__init__()
        self.network, self._inputs, self._targets, self._tests = network, inputs, floats(targets), tests

    def loss(self, batch: Ints) -> Tensor:
        """Where a test is known, its questions count only against one another, as in the paper's pairwise loss."""
        parts = [self._inputs[name][batch] for name in ("asked", "passage", "options")]
        rows = np.unique(np.concatenate([[0], *(part.ravel() for part in parts)]))
        inputs = self._inputs["words"][rows], *map(rows.searchsorted, parts)
        errors: Tensor = self.network(*map(torch.from_numpy, inputs))[0] - self._targets[batch]
        tests = torch.from_numpy(self._tests[batch])
        paired = (tests[:, None] == tests) & (tests >= 0)
        pairwise = ((errors[:, None] - errors).square() * paired).sum(1) / (2 * paired.sum(1).clamp(min=1))
        return (pairwise + errors.square() * (tests < 0)).mean() + errors.mean().square()


def fit_tacnn(questions: Sequence[Worded], targets: Floats, tests: Ints, held: Flags) -> tuple[Lexicon, Graph]:
    """`tests` numbers each question's test, or is -1. Stops early by the `held` questions, and learns from the rest."""
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    texts = dict.fromkeys(text for each in questions for part in parts_of(each) for text in part)
    lexicon, words = lexicon_of(list(texts), _WORDS, _WIDTH)
    inputs, network = network_inputs(questions, lexicon), _Tacnn(words, float(targets[~held].mean()), random)
    fit = _Fit(network, inputs, targets, tests)

    def batches(chosen: Flags) -> list[Ints]:
        """Of short runs from one test, so that they hold pairs."""
        rows = random.permutation(np.flatnonzero(chosen))
        rows = rows[tests[rows].argsort(kind="stable")]
        rows = rows[random.permutation(len(rows))[np.arange(len(rows)) // _RUN].argsort(kind="stable")]
        return np.array_split(rows, len(rows) // _BATCH + 1)

    checked = batches(held)
    descend(fit, lambda: batches(~held), _SCHEDULE, lambda: sum(fit.loss(batch).item() for batch in checked))
    example = network_inputs(questions[:2], lexicon)
    axes = {
        "words": ["sentences"],
        "asked": ["questions"],
        "passage": ["questions", "p"],
        "options": ["questions", "o"],
    }
    return lexicon, export(network, [torch.from_numpy(example[name]) for name in axes], axes)
