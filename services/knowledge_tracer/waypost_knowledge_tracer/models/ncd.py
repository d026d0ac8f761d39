"""Neural cognitive diagnosis (Wang et al. 2020), alone or starting from PAL's vector of the learner."""

from dataclasses import dataclass

import numpy as np

from waypost_knowledge_tracer.answers import Answers, Floats, Ints, sigmoid
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.lanes import Memory
from waypost_knowledge_tracer.models.tracer import Tracer
from waypost_knowledge_tracer.models.traits import QuestionTable, concept_levels, refit_by_concept


@dataclass(frozen=True)
class Ncd(Tracer):
    """A network with no negative weight reads the gaps between proficiency and difficulty on a question's concepts."""

    difficulty: QuestionTable  # for all of a question's concepts
    departures: QuestionTable  # from that, by slot
    discrimination: QuestionTable
    weights: list[Floats]  # [concepts + 1, a], [a, b] and [b]
    biases: list[Floats]
    variances: Floats
    from_profile: Floats | None = None  # [concepts + 1, PAL's width + 1]: the level at which a learner starts

    def trace(self, answers: Answers, bank: Bank, memory: Memory | None = None) -> Floats:
        questions, slots = answers.questions, bank.slots(answers.questions)
        departures = self.departures.of(questions, bank)[:, : slots.shape[1]]
        difficulty = sigmoid(self.difficulty.of(questions, bank) + departures)
        scale = sigmoid(self.discrimination.of(questions, bank)) * (slots >= 0)
        start = np.zeros(slots.shape)
        if self.from_profile is not None and answers.profiles is not None:
            directions = self.from_profile.take(slots, axis=0, mode="clip")
            start = (directions[..., :-1] * answers.profiles[:, None]).sum(2) + directions[..., -1]
        if memory is not None and answers.profiles is not None:
            memory["profile"] = answers.profiles[-1]
        first, second, third = self.weights

        def respond(rows: Ints, levels: Floats) -> tuple[Floats, Floats]:
            proficiency, own = sigmoid(levels + start[rows]), first.take(slots[rows], axis=0, mode="clip")
            gaps = scale[rows] * (proficiency - difficulty[rows])
            inner = np.tanh((gaps[:, None] @ own)[:, 0] + self.biases[0])
            outer = np.tanh(inner @ second + self.biases[1])
            back = ((1 - outer**2) * third) @ second.T * (1 - inner**2)
            slopes = (own @ back[..., None])[..., 0] * scale[rows] * proficiency * (1 - proficiency)
            return outer @ third + self.biases[2], slopes

        return refit_by_concept(answers, bank, self.variances, respond, memory)

    def levels(self, bank: Bank, memory: Memory, time: float) -> Floats:
        levels = concept_levels(bank, memory)
        if self.from_profile is not None and "profile" in memory:
            levels += (self.from_profile @ np.append(memory["profile"], 1)).take(np.arange(len(levels)), mode="clip")
        return sigmoid(levels)
