"""PAL's vector of a learner's viewing history, as features."""

import grpc
import numpy as np

from waypost.pal.v1 import pal_pb2 as pb
from waypost.pal.v1.pal_pb2_grpc import PalServiceStub
from waypost_dropout_scorer.features import Features, Moments
from waypost_dropout_scorer.ledger import Ledger, run_starts

TOPIC = "history"
_ROWS_AT_ONCE = 5_000


def learner_vectors(channel: grpc.Channel, version: str, ledger: Ledger, moments: Moments) -> Features:
    """From the views that began by each cut-off. NaN for someone who had watched nothing."""
    order = np.argsort(moments.rows, kind="stable")  # So that PAL reads each learner's history once.
    blocks = []
    for start in range(0, len(order), _ROWS_AT_ONCE):
        part = moments[order[start : start + _ROWS_AT_ONCE]]
        firsts = np.flatnonzero(run_starts(ledger.enrolments.learner[part.rows]))
        learner_ids = ledger.enrolments.learner_ids.gather(part.rows[firsts])
        learners = [
            pb.LearnerMoments(learner_id=learner_id, before_millis=times.tolist())
            for learner_id, times in zip(learner_ids, np.split(part.as_of + 1, firsts[1:]), strict=True)
        ]
        request = pb.EncodeLearnersRequest(learners=learners, encoder=pb.EncoderChoice(model_version=version))
        vectors = PalServiceStub(channel).EncodeLearners(request).vectors
        values = np.frombuffer(vectors.values, "<f4").reshape(-1, vectors.width)
        blocks.append(np.where(np.array(vectors.support)[:, None] > 0, values, np.float32("nan")))
    values = np.concatenate(blocks)[np.argsort(order)]
    return Features([f"{TOPIC}.{number}" for number in range(values.shape[1])], values)
