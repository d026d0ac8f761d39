"""The six levels, and the ways in which people write them."""

import re

LEVELS = ("remember", "understand", "apply", "analyze", "evaluate", "create")
_NAMES = (
    r"remember(ing)?|knowledge|recall",
    r"understand(ing)?|comprehension|comprehend",
    r"apply(ing)?|application",
    r"analy[sz](e|ing|is)",
    r"evaluat(e|ing|ion)",
    r"creat(e|ing|ion)|synthesi(s|[sz]e)",
)
_NUMBER = re.compile(r"(?:bloom|level|btl?|bl|[clk])?([1-6])(?:\.0)?")
_FILLERS = {"and", "level", "bloom"}


def level_named(word: str) -> int | None:
    return next((level for level, name in enumerate(_NAMES) if re.fullmatch(name, word.strip().lower())), None)


def read_levels(label: str) -> list[int]:
    """From 0, in order. Numbers follow the revised taxonomy, and a name beside a number decides."""
    words = [word for word in re.findall(r"[^\W_]+(?:\.0)?", label.lower()) if word not in _FILLERS]
    named = {level for word in words if (level := level_named(word)) is not None}
    numbers = [_NUMBER.fullmatch(word) for word in words if level_named(word) is None]
    if not all(numbers):
        raise ValueError(f"{label[:40]!r} is not one of {', '.join(LEVELS)}, their original names, or 1 to 6")
    return sorted(named or {int(number[1]) - 1 for number in numbers if number})
