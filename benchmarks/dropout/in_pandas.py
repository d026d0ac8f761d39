"""The learner's own features in pandas, through the published trees. Prints the seconds that both took.

Usage: python in_pandas.py ACTIVITY MODEL_FOLDER FEATURES
It leaves out the features of the cohort and the calendar, so it does less than the service.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd

WINDOWS = {"1d": 1, "3d": 3, "7d": 7, "14d": 14, "21d": 21, "30d": 30, "all": np.inf}


def features_of(events, activities):
    events = events.assign(ago=(events.groupby("course_id")["time"].transform("max") - events["time"]).dt.days)
    days = events.groupby(["learner_id", "ago"], as_index=False)["count"].sum()
    days["fading"], days["week"] = np.exp(-days.ago / 10), days.ago // 7
    days["gap"], days["faded"] = days.groupby("learner_id").ago.diff(), np.log1p(days["count"]) * days.fading
    own = days.groupby("learner_id")
    found = {"recency.days": own.ago.min(), "regularity.tenure": own.ago.max(), "regularity.weeks": own.week.nunique()}
    for name, place in {"visit_before_last": 1, "third_last_visit": 2}.items():
        found[f"regularity.{name}"] = own.nth(place).set_index("learner_id").ago
    for window, length in WINDOWS.items():
        inside = days.ago < length
        found[f"regularity.days_{window}"] = inside.groupby(days.learner_id).sum()
        found[f"amount.events_{window}"] = (days["count"] * inside).groupby(days.learner_id).sum()
    active, total = found["regularity.days_all"], found["amount.events_all"]
    found |= {
        "recency.over_usual_gap": found["recency.days"] / own.gap.mean(),
        "regularity.span": found["regularity.tenure"] - found["recency.days"],
        "regularity.density": active / (found["regularity.tenure"] + 1),
        "regularity.fading_days": own.fading.sum(),
        "gaps.mean": own.gap.mean(),
        "gaps.longest": own.gap.max(),
        "gaps.spread": own.gap.std(ddof=0),
        "amount.last_visit": own["count"].first(),
        "amount.busiest_day": own["count"].max(),
        "amount.per_day": total / active,
        "amount.recent_share": found["amount.events_7d"] / total,
        "amount.fading": own.faded.sum(),
    }
    for number, kind in enumerate(activities):
        rows = events[events.kind == kind]
        for window in ("3d", "7d", "14d", "all"):
            sums = rows[rows.ago < WINDOWS[window]].groupby("learner_id")["count"].sum()
            found[f"activity{number}.{window}"] = sums.reindex(total.index, fill_value=0)
        found[f"activity{number}.days_since"] = rows.groupby("learner_id").ago.min()
        found[f"activity{number}.share"] = found[f"activity{number}.all"] / total
    return pd.DataFrame(found)


if __name__ == "__main__":
    events, folder = pd.read_parquet(sys.argv[1]), Path(sys.argv[2])
    events["time"] = pd.to_datetime(events["time"])
    card, trees = json.loads((folder / "model.json").read_bytes()), onnxruntime.InferenceSession(folder / "trees.onnx")
    started = time.perf_counter()
    features = features_of(events, card["task"]["activities"])
    trees.run(None, {"values": features.reindex(columns=card["inputs"]).to_numpy(np.float32)})
    print(time.perf_counter() - started)
    features.reset_index().to_parquet(sys.argv[3])
