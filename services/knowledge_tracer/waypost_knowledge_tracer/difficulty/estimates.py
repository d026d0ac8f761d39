"""Serves the difficulty model, and gives new questions their prior."""

import threading
from collections.abc import Mapping
from weakref import WeakKeyDictionary

import grpc
import numpy as np

from waypost.catalog.v1.catalog_pb2 import Question
from waypost.knowledge_tracer.v1 import knowledge_tracer_pb2 as pb
from waypost_knowledge_tracer.answers import Floats, Ints, logit, sigmoid
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.difficulty.model import FAMILY, FORMAT_VERSION, DifficultyModel, Worded, parts_of
from waypost_knowledge_tracer.folders import read_value
from waypost_registry.loaded import LoadedModels
from waypost_registry.registry import Registry
from waypost_runtime.errors import failed_precondition, not_found

# In logits: across the catalogue's whole range of stated difficulties, and across an estimate's range from 0 to 1.
_OF_STATED, _OF_ESTIMATED = 2.0, 3.0


class Difficulties:
    def __init__(self, channel: grpc.Channel, registry: Registry) -> None:
        self._channel = channel
        self._models = LoadedModels(
            registry,
            FAMILY,
            FORMAT_VERSION,
            lambda folder, manifest: (manifest.version, read_value(folder, "model", DifficultyModel)),
        )
        self._priors: WeakKeyDictionary[Bank, tuple[str, Floats]] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def estimate(
        self, request: pb.EstimateDifficultyRequest, catalog: Mapping[str, Question]
    ) -> pb.EstimateDifficultyResponse:
        if not (loaded := self._models.get(request.model_version)):
            raise failed_precondition("no difficulty model is published; `waypost train difficulty` makes one")
        version, model = loaded
        questions: list[Worded] = []
        for each in request.questions:
            if not (worded := each.text or each.passage or each.options) and each.question_id not in catalog:
                raise not_found(f"there is no question {each.question_id!r}, and no text is given for it")
            questions.append(each if worded else catalog[each.question_id])
        response = pb.EstimateDifficultyResponse(method=model.method, model_version=version)
        if not questions:
            return response
        by_network, attention = model.by_network(questions)
        methods = {"tacnn": by_network} | {
            name: model.by(name, self._channel, questions) for name in ("encoder", "mean")
        }
        for row, asked in enumerate(request.questions):
            estimate = response.estimates.add(
                question_id=asked.question_id,
                difficulty=methods[model.method][row],
                by_method={name: float(values[row]) for name, values in methods.items()},
            )
            for sentence, weight in zip(parts_of(questions[row])[1], attention[row].tolist(), strict=False):
                estimate.sentences.add(sentence=sentence, weight=weight)
        return response

    def adjusted(self, chances: Floats, questions: Ints, bank: Bank) -> Floats:
        """A question that the tracer never saw answered is as hard as its teacher says, or else as its text is."""
        new = (questions >= bank.known_questions) & (questions < len(bank.ids))
        if not new.any():
            return chances
        version, model = self._models.get() or ("", None)
        with self._lock:
            if self._priors.get(bank, [None])[0] != version:
                self._priors[bank] = version, _stated(bank)
            hardness = self._priors[bank][1]
        unknown = np.unique(questions[new & np.isnan(hardness.take(questions, mode="clip"))])
        if model and len(unknown):
            estimates = model.by(model.method, self._channel, [bank.question(number) for number in unknown.tolist()])
            hardness[unknown] = _OF_ESTIMATED * (estimates - model.mean)
        return np.where(new, sigmoid(logit(chances) - np.nan_to_num(hardness.take(questions, mode="clip"))), chances)


def _stated(bank: Bank) -> Floats:
    """By rank, since teachers use any scale. NaN for a question that only its text can tell of."""
    questions = [bank.question(number) for number in range(len(bank.ids))]
    stated = np.array([each.difficulty if each.HasField("difficulty") else np.nan for each in questions])
    scale = np.sort(stated[~np.isnan(stated)])
    ranks = (scale.searchsorted(stated) + scale.searchsorted(stated, "right")) / max(2 * len(scale), 1)
    return np.where(np.isnan(stated), [np.nan if each.text else 0 for each in questions], _OF_STATED * (ranks - 0.5))
