"""The services and model families that the command knows. A new one is added here."""

from typing import TYPE_CHECKING

from waypost_catalog import commands as catalog
from waypost_embedding import commands as embedding
from waypost_log_ingest import commands as log_ingest
from waypost_pal import commands as pal
from waypost_runtime.console import tell

if TYPE_CHECKING:
    from waypost_runtime.methods import Service
    from waypost_runtime.node import Builder, Node

COMMANDS = (pal.app, log_ingest.app, catalog.app, embedding.app)
# In the order in which `train all` trains them.
TRAINABLES = {"pal": pal.trainable}


def _catalog(node: "Node") -> "Service":
    from waypost_catalog.service import build

    return build(node)


def _embedding(node: "Node") -> "Service":
    from waypost_embedding.service import build
    from waypost_runtime.errors import ServiceError

    try:
        embedding.ensure_encoder(node)
    except ServiceError as error:
        if "embedding" not in node.served:
            raise
        tell(f"Serving without a text encoder: {error.details()}")  # The other services need none to answer.
    return build(node)


def _log_ingest(node: "Node") -> "Service":
    from waypost_log_ingest.service import build

    return build(node)


def _pal(node: "Node") -> "Service":
    from waypost_pal.service import build

    return build(node)


# Each imports its service on first use, so a command loads only what it calls.
BUILDERS: dict[str, "Builder"] = {"catalog": _catalog, "embedding": _embedding, "log_ingest": _log_ingest, "pal": _pal}
