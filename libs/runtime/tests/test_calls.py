"""A call behaves the same in process and over the network."""

import logging
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from waypost.catalog.v1 import catalog_pb2 as pb
from waypost.catalog.v1 import catalog_pb2_grpc as rpc
from waypost_runtime.errors import ServiceError, not_found
from waypost_runtime.methods import Service
from waypost_runtime.node import Node
from waypost_runtime.server import running
from waypost_runtime.settings import RuntimeSettings

Code = grpc.StatusCode


class Scripted(rpc.CatalogServiceServicer):
    """GetVideo does what the id says."""

    def __init__(self, node):
        self.stub = rpc.CatalogServiceStub(node.channel)
        self.entered, self.released = threading.Event(), threading.Event()

    def GetVideo(self, request, context):
        match request.video_id:
            case "missing":
                raise not_found("no such video")
            case "crash":
                raise KeyError("a secret")
            case "slow":
                time.sleep(context.time_remaining() + 0.05)
            case "held":
                self.entered.set()
                self.released.wait(30)
            case "deadline":
                return pb.GetVideoResponse(video=pb.Video(duration=context.time_remaining()))
            case onward if onward.startswith("via "):
                return self.stub.GetVideo(pb.GetVideoRequest(video_id=onward.removeprefix("via ")))
        return pb.GetVideoResponse(video=pb.Video(title=request.video_id))

    def GetCourse(self, request, context): ...
    def Upsert(self, request, context): ...
    def Delete(self, request, context): ...
    def ListChanges(self, request, context): ...


def scripted_node(jobs=(), **settings):
    def build(node):
        return Service(Scripted(node), rpc.add_CatalogServiceServicer_to_server, jobs=jobs)

    return Node(RuntimeSettings(max_message_bytes=10_000, **settings), {"catalog": build}, ["catalog"])


def get(channel, video_id, **options):
    return rpc.CatalogServiceStub(channel).GetVideo(pb.GetVideoRequest(video_id=video_id), **options).video


@pytest.fixture(params=["in process", "remote"])
def channel(request):
    with ExitStack() as stack:
        node = stack.enter_context(scripted_node())
        if request.param == "remote":
            server = stack.enter_context(running(node))
            node = stack.enter_context(Node(RuntimeSettings(server=server.address), {}))
        yield node.channel


@pytest.mark.parametrize(
    ("video_id", "code"),
    [
        ("missing", Code.NOT_FOUND),
        ("via missing", Code.NOT_FOUND),
        ("crash", Code.INTERNAL),
        pytest.param("x" * 20_000, Code.RESOURCE_EXHAUSTED, id="too large"),
    ],
)
def test_failures_have_canonical_codes(channel, video_id, code):
    with pytest.raises(grpc.RpcError) as failure:
        get(channel, video_id)
    assert failure.value.code() == code
    assert "secret" not in failure.value.details()
    assert get(channel, "fine").title == "fine"


def test_a_deadline_is_enforced_and_passed_on(channel):
    with pytest.raises(grpc.RpcError) as failure:
        get(channel, "slow", timeout=0.05)
    assert failure.value.code() == Code.DEADLINE_EXCEEDED
    assert get(channel, "via deadline", timeout=30).duration < 31
    assert 31 < get(channel, "deadline").duration < 125


def test_a_service_without_an_address_is_named():
    with Node(RuntimeSettings(), {}) as node, pytest.raises(grpc.RpcError, match="WAYPOST_ADDRESSES__CATALOG"):
        get(node.channel, "any")


def test_health_reflection_metrics_and_logs(caplog):
    caplog.set_level(logging.INFO)
    with scripted_node() as node, running(node) as server, grpc.insecure_channel(server.address) as channel:
        name = "waypost.catalog.v1.CatalogService"
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=name))
        assert health.status == health_pb2.HealthCheckResponse.SERVING
        assert name in ProtoReflectionDescriptorDatabase(channel).get_services()
        with pytest.raises(grpc.RpcError) as garbled:
            channel.unary_unary(f"/{name}/GetVideo")(b"\xff\xff")
        assert garbled.value.code() == Code.INVALID_ARGUMENT
        with urllib.request.urlopen(f"http://{server.metrics_address}/metrics") as page:
            assert (
                f'waypost_rpc_calls_total{{code="INVALID_ARGUMENT",method="/{name}/GetVideo"}}' in page.read().decode()
            )
    assert [record.code for record in caplog.records if record.message == "call failed"] == ["INVALID_ARGUMENT"]


def test_stopping_finishes_the_calls_in_flight():
    with scripted_node() as node, ThreadPoolExecutor() as pool, ExitStack() as channels:
        servicer = node.service("catalog").servicer
        with running(node) as server:
            answer = pool.submit(get, channels.enter_context(grpc.insecure_channel(server.address)), "held")
            assert servicer.entered.wait(30)
            pool.submit(lambda: server.stopping.wait(30) and (time.sleep(0.1), servicer.released.set()))
        assert answer.result().title == "held"


def test_a_failed_job_stops_the_server():
    with scripted_node(jobs=[lambda stopping: 1 / 0]) as node, running(node) as server:
        assert server.stopping.wait(30)
        assert server.job_failed


def test_only_loopback_is_served():
    with scripted_node(host="0.0.0.0") as node, pytest.raises(ServiceError, match="API keys"), running(node):
        pass


def test_a_port_is_never_shared():
    with scripted_node() as first, running(first) as server:
        second = scripted_node(port=int(server.address.rpartition(":")[2]))
        with second, pytest.raises(ServiceError, match="cannot listen"), running(second):
            pass
