"""Serves a node's services over gRPC, with health, reflection, metrics and a graceful stop."""

import gc
import ipaddress
import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import start_http_server
from pydantic import ValidationError

from waypost_runtime.errors import ServiceError, failed_precondition
from waypost_runtime.logs import log_as_json
from waypost_runtime.methods import Method, Service, methods_of
from waypost_runtime.node import Builder, Node
from waypost_runtime.settings import RuntimeSettings

_log = logging.getLogger(__name__)


@dataclass
class RunningServer:
    address: str
    metrics_address: str
    stopping: threading.Event = field(default_factory=threading.Event)
    job_failed: bool = False


def main(name: str, build: Builder) -> None:
    """The entry point of a service that is deployed alone."""
    try:
        with Node(RuntimeSettings(), {name: build}, served=[name]) as node:
            serve(node)
    except (ServiceError, ValidationError) as error:
        sys.exit(str(error))


def serve(node: Node) -> None:
    """Runs until SIGTERM or Ctrl-C, then finishes the calls in flight."""
    with running(node) as server:
        log_as_json(node.settings.log_level)
        for stop_signal in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop_signal, lambda *_: server.stopping.set())
        gc.freeze()  # Start-up objects never die; scanning them would lengthen the slowest calls.
        _log.info("serving", extra={"services": node.served, "grpc": server.address, "metrics": server.metrics_address})
        server.stopping.wait()
        _log.info("stopping")
    if server.job_failed:
        raise ServiceError("a background job failed; the log has the details")


@contextmanager
def running(node: Node, jobs: bool = True) -> Iterator[RunningServer]:
    """Serves while the block runs. With `jobs`, the services' background work runs too."""
    settings = node.settings
    host = _loopback_host(settings.host)
    services = [node.service(name) for name in node.served]
    server = grpc.server(
        ThreadPoolExecutor(settings.workers),
        # With port reuse, a second server would silently take half of the first one's calls.
        options=[*settings.grpc_options, ("grpc.so_reuseport", 0)],
        maximum_concurrent_rpcs=settings.max_concurrent_calls,
    )
    health_servicer = _register(server, services)
    with ExitStack() as started:
        try:
            port = server.add_insecure_port(f"{host}:{settings.port}")
        except RuntimeError:
            raise failed_precondition(f"cannot listen on {host}:{settings.port}; set WAYPOST_PORT") from None
        try:
            metrics, _ = start_http_server(settings.metrics_port, settings.host)
        except OSError:
            address = f"{host}:{settings.metrics_port}"
            raise failed_precondition(f"cannot serve metrics on {address}; set WAYPOST_METRICS_PORT") from None
        started.callback(metrics.server_close)
        started.callback(metrics.shutdown)
        handle = RunningServer(f"{host}:{port}", f"{host}:{metrics.server_port}")
        for service in services:
            service.warm_up()
        server.start()
        for job in (job for service in services for job in service.jobs if jobs):
            thread = threading.Thread(target=_run_job, args=(job, handle), daemon=True)
            thread.start()
            started.callback(thread.join, settings.shutdown_grace_seconds)
        try:
            yield handle
        finally:
            handle.stopping.set()
            health_servicer.enter_graceful_shutdown()
            server.stop(settings.shutdown_grace_seconds).wait()


def _loopback_host(host: str) -> str:
    if host == "localhost":
        return host
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        raise failed_precondition(f"the host must be localhost or an IP address, not {host!r}") from None
    if not address.is_loopback:
        raise failed_precondition(f"refusing to listen on {host}: calls carry no API keys, so only loopback is safe")
    return f"[{host}]" if address.version == 6 else host


def _register(server: grpc.Server, services: list[Service]) -> health.HealthServicer:
    handlers: dict[str, dict[str, Any]] = {}
    for service in services:
        for path, method in methods_of(service).items():
            _, service_name, name = path.split("/")
            handlers.setdefault(service_name, {})[name] = _handler(method)
    health_servicer = health.HealthServicer()
    for service_name, by_name in handlers.items():
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service_name, by_name)])
        health_servicer.set(service_name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(health_servicer, server)
    reflection.enable_server_reflection([*handlers, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    return health_servicer


def _handler(method: Method) -> Any:
    arity = "_".join(
        "stream" if streams else "unary" for streams in (method.request_streaming, method.response_streaming)
    )
    return getattr(grpc, f"{arity}_rpc_method_handler")(method.stream if method.response_streaming else method.answer)


def _run_job(job: Callable[[threading.Event], None], server: RunningServer) -> None:
    try:
        job(server.stopping)
    except Exception:
        # A server that answers while its work has stopped would hide the fault from its supervisor.
        _log.exception("background job failed")
        server.job_failed = True
        server.stopping.set()
