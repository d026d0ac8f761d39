"""Writes XGBoost's trees as an ONNX graph that gives the contributions along with the score.

Each split credits its topic with the change in the tree's expected value (Saabas's method). Those credits depend only
on the leaf that is reached, so they are summed here once, and explaining a score costs no more than computing it.
"""

import json
from collections import defaultdict
from typing import Any

import xgboost
from onnx import TensorProto, helper

from waypost_dropout_scorer.ledger import Ints


def export_trees(booster: xgboost.Booster, topic_of_input: Ints, base_log_odds: float) -> bytes:
    rest = int(topic_of_input.max()) + 1
    attributes: defaultdict[str, list[Any]] = defaultdict(list)
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    for number, tree in enumerate(trees):
        left, right, expected = tree["left_children"], tree["right_children"], _expected_values(tree)
        credits = {0: {rest: expected[0]}}
        for node, feature in enumerate(tree["split_indices"]):  # Children are numbered after their parents.
            if left[node] < 0:
                attributes["target_treeids"] += [number] * len(credits[node])
                attributes["target_nodeids"] += [node] * len(credits[node])
                attributes["target_ids"] += credits[node].keys()
                attributes["target_weights"] += credits[node].values()
                continue
            topic = int(topic_of_input[feature])
            for child in (left[node], right[node]):
                credits[child] = credits[node] | {topic: credits[node].get(topic, 0) + expected[child] - expected[node]}
        attributes["nodes_treeids"] += [number] * len(left)
        attributes["nodes_nodeids"] += range(len(left))
        attributes["nodes_featureids"] += tree["split_indices"]
        attributes["nodes_values"] += map(float, tree["split_conditions"])
        attributes["nodes_modes"] += ["LEAF" if child < 0 else "BRANCH_LT" for child in left]
        attributes["nodes_truenodeids"] += [max(child, 0) for child in left]
        attributes["nodes_falsenodeids"] += [max(child, 0) for child in right]
        attributes["nodes_missing_value_tracks_true"] += tree["default_left"]
    attributes["base_values"] = [0.0] * rest + [base_log_odds]
    ensemble = helper.make_node(
        "TreeEnsembleRegressor", ["values"], ["parts"], None, None, "ai.onnx.ml", None, n_targets=rest + 1, **attributes
    )
    values = helper.make_tensor_value_info("values", TensorProto.FLOAT, [None, len(topic_of_input)])
    parts = helper.make_tensor_value_info("parts", TensorProto.FLOAT, [None, rest + 1])
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
    graph = helper.make_graph([ensemble], "dropout", [values], [parts])
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())


def _expected_values(tree: dict[str, Any]) -> list[float]:
    """A leaf's value stands in its split condition; a branch has the weighted mean of its children's."""
    expected, cover = list(map(float, tree["split_conditions"])), tree["sum_hessian"]
    for node in reversed(range(len(expected))):
        left, right = tree["left_children"][node], tree["right_children"][node]
        if left >= 0:
            expected[node] = (expected[left] * cover[left] + expected[right] * cover[right]) / (
                cover[left] + cover[right]
            )
    return expected
