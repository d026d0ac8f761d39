"""Keeps a Triton model repository in step with the registry: <graph>/config.pbtxt and <graph>/<number>/model.onnx.

A polling Triton may look at any moment, so files appear by a rename, and those that are right already stay untouched.
"""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock

from waypost_pal.model import FAMILY
from waypost_pal.triton.configuration import HEADER, Placement, configuration, served_graph
from waypost_pal.triton.naming import triton_version
from waypost_registry.registry import Registry
from waypost_runtime.console import tell
from waypost_runtime.errors import failed_precondition

_GRAPHS = "pal*.onnx"
_PROMOTIONS_KEPT = 2  # The earlier one serves a rollback, and the replicas that have not switched yet.


def wanted_versions(registry: Registry, named: Sequence[str]) -> list[str]:
    """The live version first. A model of the counts alone has nothing to export."""

    def has_graphs(version: str) -> bool:
        return any(registry.folder(version).glob(_GRAPHS))

    versions = [registry.resolve(FAMILY, model) for model in named]
    for version in versions:
        if not has_graphs(version):
            raise failed_precondition(f"{version} is the counts alone, which need no Triton")
    promoted = filter(has_graphs, registry.promotions(FAMILY)[::-1][:_PROMOTIONS_KEPT])
    return list(dict.fromkeys([*promoted, *versions]))


def synchronize(repository: Path, registry: Registry, versions: Sequence[str], placement: Placement) -> list[str]:
    """Returns the versions that it now holds. They share one configuration, which the first of them decides."""
    configurations: dict[str, str] = {}
    graphs: dict[str, dict[str, bytes]] = defaultdict(dict)
    held = []
    for version in versions:
        registry.verified(version)
        served = {path.stem: served_graph(path.read_bytes()) for path in registry.folder(version).glob(_GRAPHS)}
        own = {name: configuration(name, model.graph, placement) for name, model in served.items()}
        configurations = configurations or own
        if own != configurations:
            tell(f"Leaving out {version}: its inputs or outputs differ from those of {versions[0]}")
            continue
        held.append(version)
        for name, model in served.items():
            graphs[name][triton_version(version)] = model.SerializeToString()

    for name in configurations:
        _check_ours(repository / name)
    repository.mkdir(parents=True, exist_ok=True)
    with FileLock(repository / ".lock"):
        for name, text in configurations.items():
            _write_model(repository / name, text, graphs[name])
    return held


def _check_ours(folder: Path) -> None:
    config = folder / "config.pbtxt"
    is_ours = config.is_file() and config.read_bytes().startswith(HEADER.encode())
    if not is_ours and any(folder.glob("[!.]*")):
        raise failed_precondition(f"{folder} holds a model that Waypost did not export; choose another folder")


def _write_model(folder: Path, config: str, graphs: dict[str, bytes]) -> None:
    backend = find_spec("waypost_pal.triton.backend")  # It can be imported only inside Triton.
    assert backend
    assert backend.origin
    folder.mkdir(exist_ok=True)
    for draft in folder.glob(".draft-*"):  # A killed export left it.
        shutil.rmtree(draft)
    _write(folder, {"config.pbtxt": config.encode()})
    for number, graph in graphs.items():
        _write(folder / number, {"model.onnx": graph, "model.py": Path(backend.origin).read_bytes()})
    for version in folder.iterdir():
        if version.name.isdecimal() and version.name not in graphs:
            shutil.rmtree(version.rename(folder / f".draft-{version.name}"))


def _write(folder: Path, files: dict[str, bytes]) -> None:
    is_new = not folder.exists()
    changed = {name: data for name, data in files.items() if not _holds(folder / name, data)}
    if not changed:
        return
    # Triton passes over a model's subfolders that are not numbers.
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.parent if is_new else folder) as scratch:
        draft = Path(scratch, "files")  # Unlike its parent, it is readable to a Triton that runs as another user.
        draft.mkdir()
        for name, data in changed.items():
            (draft / name).write_bytes(data)
            if not is_new:
                (draft / name).replace(folder / name)
        if is_new:
            draft.rename(folder)


def _holds(file: Path, data: bytes) -> bool:
    return file.is_file() and file.read_bytes() == data
