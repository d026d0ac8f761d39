"""The services of one process, and its way to all the others."""

import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self, cast

import grpc

from waypost_runtime.channel import RoutingChannel
from waypost_runtime.errors import failed_precondition
from waypost_runtime.methods import Method, Service, methods_of
from waypost_runtime.settings import RuntimeSettings

Builder = Callable[["Node"], Service]


class Node:
    """Builds a service on its first call, unless the settings give an address for it and it is not served here."""

    def __init__(
        self, settings: RuntimeSettings, builders: Mapping[str, Builder], served: Collection[str] = ()
    ) -> None:
        self.settings = settings
        self.served = served
        self.channel = cast(grpc.Channel, RoutingChannel(self._route, settings))
        self._builders = builders
        self._services: dict[str, Service] = {}
        self._methods: dict[str, Method] = {}
        self._remotes: dict[str, grpc.Channel] = {}
        self._building = threading.RLock()
        self._opened = ExitStack()

    @property
    def home(self) -> Path:
        """The data folder, made on first use and closed to other users."""
        self.settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.settings.home

    def service(self, name: str) -> Service:
        with self._building:
            if name not in self._services:
                if name not in self._builders:
                    raise failed_precondition(f"{name} has no address: set WAYPOST_ADDRESSES__{name.upper()}")
                service = self._services[name] = self._builders[name](self)
                self._opened.callback(service.close)
                self._methods.update(methods_of(service))
            return self._services[name]

    def address_of(self, name: str) -> str | None:
        """Where a service runs; None for this process."""
        return None if name in self.served else self.settings.addresses.get(name, self.settings.server)

    def _route(self, path: str) -> Method | grpc.Channel:
        name = path.split(".")[1]  # /waypost.<service>.v1.<Name>Service/<Method>
        if address := self.address_of(name):
            return self._remotes.get(address) or self._connect(address)
        if path not in self._methods:
            self.service(name)
        return self._methods[path]

    def _connect(self, address: str) -> grpc.Channel:
        with self._building:
            channel = self._opened.enter_context(grpc.insecure_channel(address, self.settings.grpc_options))
            return self._remotes.setdefault(address, channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._opened.close()
