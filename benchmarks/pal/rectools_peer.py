"""Trains one RecTools model, writes its recommendations and prints its timings as JSON. run.py starts it.

Usage: python rectools_peer.py sasrec|bert4rec EPOCHS VIEWS RECOMMENDATIONS
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from pytorch_lightning import Trainer, seed_everything
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import BERT4RecModel, SASRecModel

TIMED_CALLS, WARM_UP_CALLS = 300, 20


def main(name: str, epochs: int, views_file: str, recommendations_file: str) -> None:
    views = pd.read_csv(views_file, dtype=str)
    # The files list each learner's views in order, and row numbers keep that order where times tie or are missing.
    columns = {
        Columns.User: views["learner_id"],
        Columns.Item: views["video_id"],
        Columns.Weight: 1.0,
        Columns.Datetime: pd.to_datetime(views.index, unit="s"),
    }
    dataset = Dataset.construct(pd.DataFrame(columns))

    def trainer() -> Trainer:
        quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
        return Trainer(max_epochs=epochs, accelerator="cpu", **quiet)

    seed_everything(0, verbose=False)
    model = {"sasrec": SASRecModel, "bert4rec": BERT4RecModel}[name](
        n_factors=64, session_max_len=50, get_trainer_func=trainer, recommend_torch_device="cpu"
    )
    started = time.perf_counter()
    model.fit(dataset)
    train_seconds = time.perf_counter() - started

    learners = views["learner_id"].unique()
    started = time.perf_counter()
    rows = model.recommend(learners, dataset, k=10, filter_viewed=True, on_unsupported_targets="ignore")
    bulk_per_second = len(learners) / (time.perf_counter() - started)
    rows.rename(columns={Columns.User: "learner_id", Columns.Item: "video_id"}).to_csv(
        recommendations_file, index=False
    )

    seconds = []
    for learner in np.random.default_rng(0).permutation(learners)[: WARM_UP_CALLS + TIMED_CALLS]:
        started = time.perf_counter()
        model.recommend([learner], dataset, k=10, filter_viewed=True, on_unsupported_targets="ignore")
        seconds.append(time.perf_counter() - started)
    p50, p99 = np.percentile(seconds[WARM_UP_CALLS:], [50, 99]) * 1000
    print(json.dumps({"train_s": train_seconds, "p50_ms": p50, "p99_ms": p99, "bulk_per_s": bulk_per_second}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3], sys.argv[4])
