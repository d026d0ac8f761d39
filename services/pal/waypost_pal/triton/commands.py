import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from waypost_runtime.console import node_of, tell

_WATCH_SECONDS = 0.5


class Backend(StrEnum):
    ONNXRUNTIME = "onnxruntime"
    PYTHON = "python"


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    GPU = "gpu"


app = typer.Typer()
triton = typer.Typer(help="Run PAL on NVIDIA Triton Inference Server.", no_args_is_help=True)
app.add_typer(triton, name="triton")


@triton.command()
def export(
    context: typer.Context,
    repository: Annotated[Path, typer.Argument(file_okay=False, help="The folder that Triton serves.")],
    model: Annotated[list[str] | None, typer.Option(help="Also this version or name; repeatable.")] = None,
    backend: Annotated[Backend, typer.Option(help="Triton's backend for the graph.")] = Backend.ONNXRUNTIME,
    device: Annotated[Device, typer.Option(help="auto takes every GPU, or without one the CPU.")] = Device.AUTO,
    instances: Annotated[int, typer.Option(min=1, max=256, help="Batches that run at once on each device.")] = 1,
    threads: Annotated[int, typer.Option(min=1, max=256, help="CPU threads of each instance.")] = 1,
    watch: Annotated[bool, typer.Option("--watch", help="Keep running, and follow promotions.")] = False,
) -> None:
    """Write the live PAL and the one before it as a Triton model repository, and remove other versions of PAL."""
    from waypost_pal.triton.configuration import Placement
    from waypost_pal.triton.repository import synchronize, wanted_versions
    from waypost_registry.registry import Registry
    from waypost_runtime.errors import failed_precondition

    if backend == Backend.PYTHON and device == Device.GPU:
        raise typer.BadParameter("the Python backend runs on the CPU; use --backend onnxruntime", param_hint="--device")
    node = node_of(context)
    if node.address_of("pal"):
        raise typer.BadParameter("run this in the pal server's own home, without --server")
    registry, held = Registry(node.home), list[str]()
    placement = Placement(backend.value, "cpu" if backend == Backend.PYTHON else device.value, instances, threads)
    while True:
        versions = wanted_versions(registry, model or [])
        if versions and versions != held:
            exported = synchronize(repository, registry, versions, placement)
            tell(f"{repository} holds {', '.join(exported)}")
            held = versions
        if not watch:
            break
        time.sleep(_WATCH_SECONDS)
    if not held:
        raise failed_precondition("no model with PAL is live; `waypost train pal` makes one")
