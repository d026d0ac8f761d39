"""Models on disk: models/<version>/ holds one's files, and models/<family>.live its family's promotions, a line each.

Both appear by a rename, so a reader or a killed writer never meets half of one.
"""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import xxhash
from filelock import FileLock
from pydantic import ValidationError

from waypost_registry.manifest import Manifest, ModelFacts
from waypost_runtime.errors import ServiceError, data_loss, failed_precondition, not_found

KEPT_VERSIONS = 10
_MANIFEST = "manifest.json"


class Registry:
    def __init__(self, home: Path) -> None:
        self._root = home / "models"

    def publish(
        self, family: str, facts: ModelFacts, write: Callable[[Path], object], promote: bool = True
    ) -> Manifest:
        """Has `write` fill a new folder, and makes that the family's next version."""
        with self._locked():
            draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=self._root))
            write(draft)
            number = 1 + max((_number(version) for version in self._versions(family)), default=0)
            manifest = Manifest(
                **dict(facts), version=f"{family}-{number}", created=datetime.now(UTC), checksums=_checksums(draft)
            )
            (draft / _MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
            for path in (*draft.rglob("*"), draft):
                _flush(path)
            self._move(draft, self.folder(manifest.version))
            if promote:
                self._set_promotions(family, [*self.promotions(family), manifest.version])
            self._prune(family)
        return manifest

    def promote(self, version: str) -> None:
        with self._locked():
            family = self.verified(version).family
            promotions = self.promotions(family)
            if promotions[-1:] != [version]:
                self._set_promotions(family, [*promotions, version])

    def rollback(self, family: str) -> str:
        """Undoes the last promotion, and returns the version that is live again."""
        if family not in {version.rpartition("-")[0] for version in self._versions()}:
            raise not_found(f"there is no {family!r} model")
        with self._locked():
            earlier = self.promotions(family)[:-1]
            if not earlier:
                raise failed_precondition(f"no other {family} model was live before")
            self.verified(earlier[-1])
            self._set_promotions(family, earlier)
            return earlier[-1]

    def promotions(self, family: str) -> list[str]:
        """The versions that were live in turn, ending with the one that is."""
        try:
            # Read on every call; pathlib would double the cost.
            with open(f"{self._root}/{family}.live", "rb", buffering=0) as file:  # noqa: PTH123
                return file.read().decode().split()
        except FileNotFoundError:
            return []

    def live_version(self, family: str) -> str | None:
        promotions = self.promotions(family)
        return promotions[-1] if promotions else None

    def resolve(self, family: str, model: str) -> str:
        """The version that `model` means: itself, or the newest with that name."""
        if model in self._versions(family):
            return model
        for manifest in reversed(self.manifests(family)):
            if manifest.name == model:
                return manifest.version
        raise not_found(f"there is no {family} model {model!r}; `waypost models list` shows them")

    def manifests(self, family: str = "*") -> list[Manifest]:
        """Oldest first, without those that cannot be read."""
        manifests = []
        for version in self._versions(family):
            with suppress(ServiceError):
                manifests.append(self.manifest(version))
        return manifests

    def manifest(self, version: str) -> Manifest:
        if version not in self._versions():
            raise not_found(f"there is no model version {version!r}; `waypost models list` shows them")
        try:
            return Manifest.model_validate_json((self.folder(version) / _MANIFEST).read_bytes())
        except (OSError, ValidationError):
            raise data_loss(f"model {version} is damaged: its manifest cannot be read") from None

    def verified(self, version: str) -> Manifest:
        manifest = self.manifest(version)
        found = _checksums(self.folder(version))
        for name, checksum in manifest.checksums.items():
            if found.get(name) != checksum:
                raise data_loss(f"model {version} is damaged: {name} is missing or changed")
        return manifest

    def folder(self, version: str) -> Path:
        return self._root / version

    def _versions(self, family: str = "*") -> list[str]:
        names = (path.name for path in self._root.glob(f"{family}-*"))
        versions = (name for name in names if re.fullmatch(r"\w+-[0-9]+", name))
        return sorted(versions, key=lambda version: (version.rpartition("-")[0], _number(version)))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._root.mkdir(parents=True, exist_ok=True)
        with FileLock(self._root / ".lock"):
            try:
                yield
            finally:
                for draft in self._root.glob(".draft-*"):  # Also those that a killed writer left.
                    shutil.rmtree(draft)

    def _set_promotions(self, family: str, versions: list[str]) -> None:
        draft = self._root / ".promotions"
        draft.write_text("\n".join(versions[-KEPT_VERSIONS:]), encoding="utf-8")
        _flush(draft)
        self._move(draft, self._root / f"{family}.live")

    def _move(self, draft: Path, target: Path) -> None:
        draft.replace(target)
        _flush(self._root)

    def _prune(self, family: str) -> None:
        versions = self._versions(family)
        newest_by_name = {manifest.name: manifest.version for manifest in self.manifests(family)}
        needed = {version for manifest in self.manifests() for version in manifest.builds_on}
        for version in set(versions[:-KEPT_VERSIONS]) - {*self.promotions(family), *newest_by_name.values(), *needed}:
            self.folder(version).rename(self._root / f".draft-{version}")


def _number(version: str) -> int:
    return int(version.rpartition("-")[2])


def _checksums(folder: Path) -> dict[str, str]:
    checksums = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, xxhash.xxh3_128)
            checksums[path.relative_to(folder).as_posix()] = digest.hexdigest()
    return checksums


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
