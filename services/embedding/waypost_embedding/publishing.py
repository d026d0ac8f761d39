"""Puts an encoder into a home's registry. Exports are kept in the user's cache folder, so a new home only copies."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import xxhash
from filelock import FileLock

from waypost_embedding.settings import DEFAULT_ENCODER, FAMILY, FORMAT_VERSION
from waypost_registry.manifest import ModelFacts
from waypost_registry.registry import Registry
from waypost_runtime.console import tell
from waypost_runtime.errors import ServiceError, failed_precondition

_EXPORTER = "waypost_embedding.training.export"


def publish_unless_live(home: Path, encoder: str | None) -> str:
    """Returns the live version. Without an `encoder` any live one will do, and an empty home gets the default."""
    registry = Registry(home)
    if encoder is None and (live := registry.live_version(FAMILY)):
        return live
    name, fingerprint = _identify(encoder or DEFAULT_ENCODER)
    with FileLock(home / ".encoder.lock"):
        live = registry.live_version(FAMILY)
        if live and _is_intact(registry, live, fingerprint):
            return live
        export = _cached_export(name, fingerprint)
        facts = ModelFacts(
            name=name,
            format_version=FORMAT_VERSION,
            settings={"fingerprint": fingerprint},
            metrics=json.loads((export / "metrics.json").read_bytes()),
        )
        # A copy, not a link: damage to one home's file must not reach the others.
        return registry.publish(FAMILY, facts, partial(shutil.copytree, export, dirs_exist_ok=True)).version


def _identify(encoder: str) -> tuple[str, str]:
    """Its name, and a fingerprint that changes when a folder's files do."""
    folder, files = Path(encoder).expanduser(), []
    if folder.is_dir():
        encoder = str(folder.resolve())
        statuses = {str(path): path.stat() for path in sorted(Path(encoder).glob("*")) if path.is_file()}
        files = [(path, status.st_size, status.st_mtime_ns) for path, status in statuses.items()]
    return encoder, xxhash.xxh3_64_hexdigest(json.dumps([FORMAT_VERSION, encoder, files]).encode())


def _is_intact(registry: Registry, version: str, fingerprint: str) -> bool:
    try:
        return registry.verified(version).settings.get("fingerprint") == fingerprint
    except ServiceError:
        return False


def _cached_export(name: str, fingerprint: str) -> Path:
    exports = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "waypost" / "encoders"
    exports.mkdir(parents=True, exist_ok=True)
    export, draft = exports / fingerprint, exports / f"{fingerprint}.draft"
    with FileLock(exports / f"{fingerprint}.lock"):
        if not export.is_dir():
            tell(f"Preparing the encoder {name}. This is done once.")
            draft.mkdir(exist_ok=True)
            _export(name, draft)
            draft.rename(export)
    return export


def _export(name: str, folder: Path) -> None:
    """In a process of its own, so that torch and the full-size weights never stay in a server's memory."""
    exporter = subprocess.run(
        [sys.executable, "-P", "-m", _EXPORTER, name, folder],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if exporter.returncode:
        raise failed_precondition(exporter.stdout.strip() or f"the export of the encoder {name} failed")
