"""KTTS and LSTMM: recurrent networks that know a question by its words and its concepts."""

from dataclasses import dataclass

import numpy as np

from waypost_encoders.vectors import question_text
from waypost_knowledge_tracer.answers import Answers, Floats, Ints, sigmoid
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.graphs import Graph
from waypost_knowledge_tracer.lanes import Memory
from waypost_knowledge_tracer.models.recurrent import Recurrent, network_inputs
from waypost_knowledge_tracer.models.tracer import Tracer
from waypost_knowledge_tracer.words import Lexicon


def wordings(questions: Ints, bank: Bank) -> tuple[list[str], Ints]:
    """The distinct texts, and which is each question's. One without text reads as the names of its concepts."""
    distinct, places = np.unique(questions, return_inverse=True)
    texts = [
        question_text(bank.question(number)) or " ".join(str(bank.concepts[slot]) for slot in slots if slot >= 0)
        for number, slots in zip(distinct.tolist(), bank.slots(distinct).tolist(), strict=True)
    ]
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    return list(numbers), np.array([numbers[text] for text in texts])[places]


@dataclass(frozen=True)
class Ktts(Tracer):
    lexicon: Lexicon
    reader: Graph  # from words to a question's vector
    network: Recurrent

    def trace(self, answers: Answers, bank: Bank, memory: Memory | None = None) -> Floats:
        texts, places = wordings(answers.questions, bank)
        (vectors,) = self.reader.run(words=self.lexicon.encode(texts))
        inputs = network_inputs(answers, bank) | {"features": vectors[places]}
        return sigmoid(self.network.logits(answers, inputs, memory))
