"""Lays rows out in columns for a terminal."""

from collections.abc import Iterable, Iterator

import polars as pl

_WIDEST = 60  # A longer cell is printed whole, but does not widen its column.
_CONTROL = r"[\p{Cc}\u202a-\u202e\u2066-\u2069]"  # Terminal escapes, and overrides of the text's direction.
_DOUBLE = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Emoji_Presentation}\u3000-\u303e\u30fc\uff01-\uff60]"
_ZERO = r"[\p{Mn}\p{Me}\p{Cf}]"


def aligned(frames: Iterable[pl.DataFrame]) -> Iterator[str]:
    """The header, a rule and the rows, with numbers to the right. Later rows may widen a column."""
    widths: dict[str, int] = {}
    for frame in frames:
        first = not widths
        padded = []
        for column in frame:
            cells = _shown(column)
            if first:
                cells = pl.concat([_shown(pl.Series(column.name, [column.name])), cells])
            used = _widths(cells)
            width = max([widths.get(column.name, 0), *used.clip(upper_bound=_WIDEST).top_k(1)])
            widths[column.name] = width
            length = cells.str.len_chars().cast(pl.Int64) + (width - used).clip(lower_bound=0)
            pad = pl.first().str.pad_start if column.dtype.is_numeric() else pl.first().str.pad_end
            padded.append(cells.to_frame().select(pad(pl.lit(length))).to_series())
        lines = pl.DataFrame(padded).select(pl.concat_str(pl.all(), separator="  ").str.strip_chars_end(" "))
        texts = lines.to_series().to_list()
        if first:
            texts.insert(1, "  ".join("-" * width for width in widths.values()))
        yield "\n".join([*texts, ""])


def _shown(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        column = column.cast(pl.Float64)
        column = column.round(4).zip_with(column.abs() >= 0.001, column.round_sig_figs(2))
    text = column.cast(pl.String).fill_null("")
    return text.str.replace_all(r"[\t\n\r\u2028\u2029]+", " ").str.replace_all(_CONTROL, "\ufffd")


def _widths(cells: pl.Series) -> pl.Series:
    characters = cells.str.len_chars().cast(pl.Int64)
    if (characters == cells.str.len_bytes()).all():
        return characters
    return characters + cells.str.count_matches(_DOUBLE) - cells.str.count_matches(_ZERO)
