"""Users' tables of texts: reading them with their labels, and writing levels beside them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from waypost_bloom_classifier.levels import level_named, read_levels
from waypost_runtime.console import tell_rejects
from waypost_tables import files, limits
from waypost_tables.batch import LINE
from waypost_tables.cells import naming, open_text_table
from waypost_tables.kinds import bare
from waypost_tables.options import ReadOptions, TableError

_TEXT_NAMES = "text,objective,learning objective,outcome,learning outcome,question,question text".split(",")  # noqa: SIM905
_LABEL_NAMES = "levels,level,bloom level,bloom,label,labels,category,cognitive level".split(",")  # noqa: SIM905
_TICKS, _BLANKS = {"1", "1.0", "x", "y", "yes", "true", "✓", "✔"}, {"", "0", "0.0", "n", "no", "false", "-"}


@dataclass(frozen=True)
class Sheet:
    path: Path
    title: str  # in its workbook
    rows: pl.DataFrame
    text_column: str
    clean: bool  # No row was left out.

    @classmethod
    def read(cls, path: Path, column: str | None = None, encoding: str | None = None) -> Self:
        """A .txt file without a header holds a text on each line."""
        names, options = [column] if column else _TEXT_NAMES, ReadOptions(encoding=encoding)
        if path.suffix.lower() in (".txt", ".md"):
            with naming(path):
                lines = "".join(files.texts(path, options.encoding, limits.MB)).splitlines()
            if not lines or not _named(lines[0].split("\t"), names):
                rows = pl.DataFrame({"text": lines}, {"text": pl.String}).with_row_index(LINE, 1)
                return cls(path, "", rows.filter(pl.col("text").str.strip_chars() != ""), "text", True)
        table = open_text_table(path, options, [*names, *(f"{name}s" for name in names), *_LABEL_NAMES])
        if not (found := _named(table.columns, names)):
            header = ", ".join(repr(name[:40]) for name in table.columns[:20])
            raise TableError(f"{path}: no column is named {names[0]}; choose one of {header} with --column")
        batches = list(table.batches())
        rejects = [(each.line, each.cause) for batch in batches for each in batch.rejects]
        tell_rejects(path, rejects, len(rejects))
        empty = pl.DataFrame(schema=dict.fromkeys([*table.columns, LINE], pl.String))
        return cls(path, table.sheet, pl.concat([batch.frame for batch in batches] or [empty]), found, not rejects)

    @property
    def texts(self) -> list[str]:
        return self.rows[self.text_column].fill_null("").to_list()

    def labels(self) -> list[list[int]]:
        """From one column, or from a column for each level. An unlabelled row has none."""
        by_level = {name: level for name in self.rows.columns if (level := level_named(name)) is not None}
        column = _named(self.rows.columns, _LABEL_NAMES)
        if not column and len(by_level) < 2:
            raise TableError(f"{self.path}: it needs a column named levels, or a column for each level")
        labels = []
        for row in self.rows.iter_rows(named=True):
            try:
                ticked = [] if column else [level for name, level in by_level.items() if _is_tick(row[name] or "")]
                labels.append(read_levels(row[column] or "") if column else sorted(set(ticked)))
            except ValueError as error:
                raise TableError(f"{self.path}, line {row[LINE]}: {error}") from None
        return labels

    def beside(self, results: pl.DataFrame) -> pl.DataFrame:
        """The table's columns, then the results. A column of its own that has a result's name is marked as given."""
        rows = self.rows.drop(LINE).rename({name: self._free("given_", name) for name in results.columns}, strict=False)
        if "text" not in rows.columns:
            rows = rows.with_columns(text=self.rows[self.text_column])
        return pl.concat([rows, results], how="horizontal")

    def _free(self, prefix: str, name: str) -> str:
        """With the prefix as often as it takes to differ from the table's columns."""
        return self._free(prefix, prefix + name) if name in self.rows.columns else name

    def write_workbook(self, results: pl.DataFrame, target: Path) -> None:
        """The same workbook, formats and other sheets included, with the results to the right of the table."""
        import openpyxl

        from waypost_tables.writing import replacing

        book = openpyxl.load_workbook(self.path)
        sheet, lines = book[self.title], self.rows[LINE].to_list()
        first = sheet.max_column + 1
        above = sheet.iter_rows(max_row=lines[0] - 1 if lines else None)
        header = max(
            (cell.row or 1 for row in above for cell in row if str(cell.value).strip() == self.text_column), default=1
        )
        names = [self._free("new_", name) for name in results.columns]
        flat = results.with_columns(pl.selectors.list().list.join(";"))
        for line, values in [(header, names), *zip(lines, flat.iter_rows(), strict=True)]:
            for column, value in enumerate(values, first):
                cell = sheet.cell(line, column, value)
                if isinstance(value, str):
                    cell.data_type = "s"  # never a formula
        with replacing(target) as sink:
            book.save(sink)


def _named(columns: list[str], names: list[str]) -> str | None:
    theirs = {bare(name): name for name in columns}
    return next((theirs[key] for name in names for key in (bare(name), bare(f"{name}s")) if key in theirs), None)


def _is_tick(cell: str) -> bool:
    if cell.lower() not in _TICKS | _BLANKS:
        raise ValueError(f"{cell[:40]!r} is neither 1, x or yes, nor 0, no or empty")
    return cell.lower() in _TICKS
