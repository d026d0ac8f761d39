from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Journal:
    """The files that an import finished, so that `--resume` can skip them. A lost line only costs time."""

    def __init__(self, path: Path, options: str, resume: bool) -> None:
        self._path = path
        self._options = options
        with path.open("a+" if resume else "w+", encoding="ascii") as file:
            file.seek(0)
            self._finished = set(file)

    def has(self, file: Path) -> bool:
        return self._line(file) in self._finished

    @contextmanager
    def importing(self, file: Path) -> Iterator[None]:
        line = self._line(file)  # Taken first: a log that grows meanwhile is not finished.
        yield
        with self._path.open("a", encoding="ascii") as journal:
            journal.write(line)

    def _line(self, file: Path) -> str:
        status = file.stat()
        return f"{(str(file.resolve()), status.st_size, status.st_mtime_ns, self._options)!a}\n"
