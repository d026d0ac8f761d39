"""Runs a model's graphs on Triton, and gives up in time for a fallback to answer."""

import logging
import math
import threading
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from prometheus_client import Counter, Histogram
from tritonclient.grpc import InferenceServerClient, InferInput
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from waypost_pal.graphs import GraphUnavailableError
from waypost_pal.histories import NO_VIDEO
from waypost_pal.triton.naming import FINGERPRINT, ROWS_A_REQUEST, fingerprint, triton_version
from waypost_runtime.deadlines import time_left

FAILURES_TO_REST = 3
REST_SECONDS = 1.0
_SHARE_OF_DEADLINE = 0.5  # the rest is the fallback's
_FEWEST_WATCHED = 256
_CHANNEL_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", 2000),  # By default, a long outage would be noticed over two minutes late.
]

_log = logging.getLogger(__name__)
_REQUESTS = Counter("waypost_triton_requests", "Requests for Triton, by how they ended", ["outcome"])
_SECONDS = Histogram(
    "waypost_triton_seconds", "Time for Triton to answer", buckets=(0.001, 0.002, 0.005, 0.01, 0.025, 0.1, 0.25, 1)
)

Arrays = dict[str, NDArray[Any]]


class TritonUnavailableError(GraphUnavailableError):
    """Triton is slow or down, or does not hold these weights."""

    def __init__(self, outcome: str, details: str = "") -> None:
        super().__init__(details or outcome)
        self.outcome = outcome


class Triton:
    """One connection for all versions, made on first use."""

    def __init__(self, address: str, timeout_seconds: float) -> None:
        self._client = InferenceServerClient(address, channel_args=_CHANNEL_OPTIONS)
        self._timeout_seconds = timeout_seconds

    def graph(self, version: str, name: str, serialized: bytes, length: int) -> "RemoteGraph":
        """`length` is the most tokens that the graph reads."""
        return RemoteGraph(self._client, self._timeout_seconds, version, name, fingerprint(serialized), length)


class RemoteGraph:
    """Each has its own breaker, so that calls for a version that Triton lacks do not shut out the others."""

    def __init__(self, client: Any, timeout_seconds: float, version: str, name: str, expected: int, length: int):
        self._client, self._timeout_seconds = client, timeout_seconds
        self._version, self._name, self._expected, self._length = version, name, expected, length
        self._breaker = _Breaker(version)

    def run(self, **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """The graph's outputs, in order. Every input has a row for each history."""
        left = time_left(None)
        give_up = time.monotonic() + (math.inf if left is None else left) * _SHARE_OF_DEADLINE
        parts = []
        for start in range(0, len(next(iter(inputs.values()))), ROWS_A_REQUEST):
            rows = {name: values[start : start + ROWS_A_REQUEST] for name, values in inputs.items()}
            try:
                parts.append(self._guarded(rows, min(self._timeout_seconds, give_up - time.monotonic())))
            except TritonUnavailableError as error:
                _REQUESTS.labels(error.outcome).inc()
                raise
            _REQUESTS.labels("ok").inc()
        return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]

    def _guarded(self, inputs: Arrays, seconds: float) -> list[NDArray[Any]]:
        if seconds <= 0 or not self._breaker.allows():
            raise TritonUnavailableError("skipped")
        try:
            outputs = self._infer(inputs, seconds)
        except TritonUnavailableError as error:
            # One impatient caller must not send all others to the fallback.
            if error.outcome != "slow" or seconds == self._timeout_seconds:
                self._breaker.failed(error)
            raise
        self._breaker.succeeded()
        return outputs

    def _infer(self, inputs: Arrays, seconds: float) -> list[NDArray[Any]]:
        tensors, started = [self._tensor(name, values) for name, values in inputs.items()], time.perf_counter()
        try:
            result = self._client.infer(self._name, tensors, triton_version(self._version), client_timeout=seconds)
        except InferenceServerException as error:
            outcome = "slow" if error.status() == "StatusCode.DEADLINE_EXCEEDED" else "failed"
            raise TritonUnavailableError(outcome, str(error)) from error
        _SECONDS.observe(time.perf_counter() - started)
        # Checked on every reply, since the repository may change between any two calls.
        found = result.as_numpy(FINGERPRINT)
        if found is None or (found != self._expected).any():
            raise TritonUnavailableError("other_weights", f"Triton holds other weights as {self._version}")
        return [result.as_numpy(f"output_{number}") for number in range(len(result.get_response().outputs) - 1)]

    def _tensor(self, name: str, values: NDArray[Any]) -> Any:
        """Padded to a common shape, since Triton batches only requests whose shapes are equal."""
        if values.ndim == 1:  # Triton wants an axis besides the batch's; the configuration takes it away again.
            values = values[:, None]
        elif name == "watched":
            values = _padded(values, max(_FEWEST_WATCHED, 1 << (values.shape[1] - 1).bit_length()), NO_VIDEO)
        else:
            values = _padded(values, self._length, 0)
        return InferInput(name, values.shape, np_to_triton_dtype(values.dtype)).set_data_from_numpy(values)


def _padded(values: NDArray[Any], length: int, filler: int) -> NDArray[Any]:
    padded = np.full((len(values), length, *values.shape[2:]), filler, values.dtype)
    padded[:, : values.shape[1]] = values
    return padded


class _Breaker:
    """After a few failures in a row, lets through one call a second until one succeeds."""

    def __init__(self, version: str) -> None:
        self._version = version
        self._failures, self._next_try = 0, 0.0
        self._lock = threading.Lock()

    def allows(self) -> bool:
        with self._lock:
            if self._failures < FAILURES_TO_REST:
                return True
            if time.monotonic() < self._next_try:
                return False
            self._next_try = time.monotonic() + REST_SECONDS
            return True

    def failed(self, error: TritonUnavailableError) -> None:
        with self._lock:
            self._failures += 1
            self._next_try = time.monotonic() + REST_SECONDS
            if self._failures == 1:
                _log.warning("Triton did not answer for %s, so a fallback does: %s", self._version, error)

    def succeeded(self) -> None:
        with self._lock:
            if self._failures:
                _log.info("Triton answers again for %s", self._version)
            self._failures = 0
