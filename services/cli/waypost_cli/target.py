"""Where a command works: its --home or --server."""

from collections.abc import Collection
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from waypost_cli.services import BUILDERS
from waypost_runtime.console import tell

if TYPE_CHECKING:
    from waypost_runtime.node import Node


class Target(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.options: dict[str, Any] = {}
        self._node: Node | None = None

    def node(self) -> "Node":
        self._node = self._node or self.open()
        return self._node

    def open(self, served: Collection[str] = (), **options: Any) -> "Node":
        """Options that are None are read from the environment."""
        from waypost_runtime.node import Node
        from waypost_runtime.settings import RuntimeSettings

        given = {name: value for name, value in (self.options | options).items() if value is not None}
        settings = RuntimeSettings(**given)
        if not (served or settings.server or settings.home.exists()):
            tell(f"{settings.home} is a new, empty home.")  # It may be a typing mistake.
        return self.enter_context(Node(settings, BUILDERS, served))
