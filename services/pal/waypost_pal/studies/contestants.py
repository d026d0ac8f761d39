"""The rows of the paper's tables IV and V, as far as the stored data allows them."""

from collections.abc import Sequence
from functools import partial

from waypost_pal.studies import rules
from waypost_pal.studies.bert4rec import Bert4Rec
from waypost_pal.studies.caser import Caser
from waypost_pal.studies.fitting import fit_baseline
from waypost_pal.studies.gru4rec import Gru4Rec
from waypost_pal.studies.runs import AfterEpoch, Contestant, Task
from waypost_pal.training.alone import fit_alone
from waypost_pal.training.corpus import Corpus
from waypost_pal.training.protocols import Scorer
from waypost_runtime.console import tell
from waypost_runtime.errors import failed_precondition

_ELEMENTS = ("text", "concepts", "course")
_SETTINGS = ((), ("concepts",), ("text",), ("course",), ("concepts", "course"), ("text", "course"), _ELEMENTS)


def compared(corpus: Corpus, names: Sequence[str]) -> dict[str, Contestant]:
    everyone: dict[str, Contestant] = {
        "POP": _pop,
        "KSS": _kss,
        "GRU4Rec": partial(fit_baseline, Gru4Rec),
        "Caser": partial(fit_baseline, Caser),
        "BERT4Rec": partial(fit_baseline, Bert4Rec),
        "PAL": partial(_pal, _ELEMENTS),
    }
    chosen = {name: everyone[name] for name in names}
    if "KSS" in chosen and not corpus.library.courses:
        if len(chosen) == 1:
            raise failed_precondition("KSS needs videos in courses; `waypost import` stores them")
        tell("Leaving out KSS: the catalogue has no videos in courses")
        del chosen["KSS"]
    return chosen


def ablated(corpus: Corpus) -> dict[str, Contestant]:
    stored = (corpus.text_vectors.any(), corpus.concept_vectors.any(), bool(corpus.library.courses))
    missing = [element for element, is_stored in zip(_ELEMENTS, stored, strict=True) if not is_stored]
    if len(missing) == len(_ELEMENTS):
        raise failed_precondition(
            "the ablation needs videos with text, concepts or courses; `waypost import` stores them"
        )
    if missing:
        tell(f"Leaving out {' and '.join(missing)}, which no video in the catalogue has")
    settings: list[tuple[str, ...]] = [setting for setting in _SETTINGS if set(setting).isdisjoint(missing)]
    if (fullest := tuple(element for element in _ELEMENTS if element not in missing)) not in settings:
        settings.append(fullest)
    return {" + ".join(setting) or "views only": partial(_pal, setting) for setting in settings}


def _pop(task: Task, seed: int, after_epoch: AfterEpoch) -> Scorer:
    return rules.pop(task.corpus.histories, len(task.corpus.library.ids))


def _kss(task: Task, seed: int, after_epoch: AfterEpoch) -> Scorer:
    return rules.kss(task.corpus.library.courses.values(), len(task.corpus.library.ids))


def _pal(elements: Sequence[str], task: Task, seed: int, after_epoch: AfterEpoch) -> Scorer:
    text, concepts, course = (element in elements for element in _ELEMENTS)
    return fit_alone(
        task.corpus,
        task.visible,
        task.held_out,
        text=text,
        concepts=concepts,
        course=course,
        seed=seed,
        after_epoch=after_epoch,
    )
