"""The default model: recurrent networks and boosted trees that read the same running evidence."""

from dataclasses import dataclass

from waypost_knowledge_tracer.answers import Answers, Floats, sigmoid
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.features import Statistics, features
from waypost_knowledge_tracer.graphs import Trees
from waypost_knowledge_tracer.lanes import Memory
from waypost_knowledge_tracer.models.recurrent import Recurrent, network_inputs
from waypost_knowledge_tracer.models.tracer import Tracer


@dataclass(frozen=True)
class Blend(Tracer):
    statistics: Statistics
    networks: Recurrent
    trees: Trees
    trees_share: float

    def trace(self, answers: Answers, bank: Bank, memory: Memory | None = None) -> Floats:
        evidence = features(answers, bank, self.statistics, memory).astype("float32", copy=False)
        logits = self.networks.logits(answers, network_inputs(answers, bank) | {"features": evidence}, memory)
        return sigmoid(logits + self.trees_share * (evidence[:, 0] + self.trees.logits(evidence) - logits))
