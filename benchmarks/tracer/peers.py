"""Trains one peer on the files that run.py gives it, writes its chances, and prints the seconds that training took.

Usage: python peers.py MODEL QUESTIONS ANSWERS TEST_ANSWERS CHANCES
"""

import contextlib
import importlib.util
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn.utils.rnn import pad_sequence

SEQUENCE, PATIENCE = 200, 2


def bkt(train, test, tags):
    from pyBKT.models import Model

    names = {"user_id": "learner", "skill_name": "skill", "order_id": "row", "correct": "correct"}
    train, test = (
        rows.assign(skill=rows.concept.map("c{:04}".format), row=np.arange(len(rows))) for rows in (train, test)
    )
    model = Model(seed=0, num_fits=1)
    model.fit(data=train, defaults=names)
    yield
    yield model.predict(data=test).sort_values("row")["correct_predictions"].fillna(0.5).clip(0, 1).to_numpy()


def dkt(train, test, tags):
    """pyKT's network. Importing its package would load every other model's libraries."""
    folder = Path(importlib.util.find_spec("pykt").origin).parent
    spec = importlib.util.spec_from_file_location("dkt", folder / "models/dkt.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    network = module.DKT(tags.shape[1], 64)
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)

    def sequences(rows, longest):
        own = [
            torch.tensor(each[["concept", "correct"]].to_numpy(int)) for _, each in rows.groupby("learner", sort=False)
        ]
        return [part for each in own for part in each.split(longest) if len(part) > 1]

    def chances(batch):
        concepts, right = pad_sequence(batch, True).unbind(2)
        real = torch.arange(1, concepts.shape[1]) < torch.tensor([len(each) for each in batch])[:, None]
        return network(concepts[:, :-1], right[:, :-1]).gather(2, concepts[:, 1:, None])[..., 0][real], right[:, 1:][
            real
        ].float()

    learned, held = (sequences(train[(train.learner % 10 == 0) == flag], SEQUENCE) for flag in (False, True))
    losses = []
    while len(losses) <= PATIENCE or np.argmin(losses) >= len(losses) - PATIENCE:
        network.train()
        for rows in torch.randperm(len(learned)).split(64):
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy(*chances([learned[row] for row in rows])).backward()
            optimiser.step()
        network.eval()
        losses.append(torch.nn.functional.binary_cross_entropy(*chances(held)).item())
    yield
    found = test.concept.map(train.groupby("concept").correct.mean()).fillna(0.5).to_numpy().copy()  # for first answers
    found[test.groupby("learner").cumcount() > 0] = torch.cat(
        [chances([each])[0].detach() for each in sequences(test, 10**6)]
    )
    yield found


def ncd(train, test, tags):
    from EduCDM import NCDM

    def columns(rows):
        learners, questions = torch.tensor(rows.learner.to_numpy()), torch.tensor(rows.question.to_numpy())
        return learners, questions, torch.tensor(tags).float()[questions], torch.tensor(rows.correct.to_numpy()).float()

    model = NCDM(tags.shape[1], len(tags), max(train.learner.max(), test.learner.max()) + 1)
    every = columns(train)
    model.train([[each[rows] for each in every] for rows in torch.randperm(len(train)).split(256)], epoch=5)
    yield
    yield model.ncdm_net.eval()(*columns(test)[:3]).detach().numpy()


def ktlf(train, test, tags):
    from EduKTM import EKPT

    windows = train.groupby("learner").cumcount() * 4 // train.groupby("learner").correct.transform("size")
    named = train.rename(columns={"learner": "user_id", "question": "item_id", "correct": "score"})
    model = EKPT(tags, max(train.learner.max(), test.learner.max()) + 1, len(tags), tags.shape[1], 4)
    model.train([rows.to_dict("records") for _, rows in named.groupby(windows)], epoch=30)
    yield
    yield ((model.u_latent[-1][test.learner] * model.i_latent[test.question]).sum(1) - model.B[test.question]).clip(
        0, 1
    )


def main(name, questions_file, train_file, test_file, chances_file):
    torch.manual_seed(0)
    ids = {"learner_id": str, "question_id": str, "concepts": str}
    questions, train, test = (pd.read_csv(file, dtype=ids) for file in (questions_file, train_file, test_file))
    tags = questions["concepts"].fillna("none").str.get_dummies(";").to_numpy()
    learners = pd.Index(pd.concat([train, test]).learner_id.unique())
    for rows in (train, test):
        rows["learner"] = learners.get_indexer(rows.learner_id)
        rows["question"] = pd.Index(questions.question_id).get_indexer(rows.question_id)
        rows["concept"] = tags.argmax(1)[rows.question]
    started, steps = time.perf_counter(), globals()[name](train, test, tags)
    with contextlib.redirect_stdout(sys.stderr):
        next(steps)
    print(time.perf_counter() - started)
    test.assign(probability=next(steps)).to_csv(chances_file, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
