import grpc

from waypost.resource_evaluator.v1 import resource_evaluator_pb2 as pb
from waypost.resource_evaluator.v1.resource_evaluator_pb2_grpc import (
    ResourceEvaluatorServiceServicer,
    add_ResourceEvaluatorServiceServicer_to_server,
)
from waypost_registry.loaded import LoadedModels
from waypost_registry.registry import Registry
from waypost_resource_evaluator.measures import Measure
from waypost_resource_evaluator.model import FAMILY, FORMAT_VERSION, Model
from waypost_resource_evaluator.reports import Reports, surprises
from waypost_resource_evaluator.settings import ResourceSettings
from waypost_runtime.errors import invalid_argument
from waypost_runtime.methods import Service
from waypost_runtime.node import Node
from waypost_runtime.paging import next_token, page_of

_NUMBERS = {measure: pb.Measure.Value(f"MEASURE_{measure.upper()}") for measure in Measure}
_MEASURES = {pb.MEASURE_UNSPECIFIED: None} | {number: measure for measure, number in _NUMBERS.items()}


class ResourceEvaluatorServicer(ResourceEvaluatorServiceServicer):
    def __init__(self, reports: Reports, models: LoadedModels[tuple[str, Model]]) -> None:
        self._reports = reports
        self._models = models

    def ListQualities(
        self, request: pb.ListQualitiesRequest, context: grpc.ServicerContext
    ) -> pb.ListQualitiesResponse:
        page = page_of(request.page_size, request.page_token)
        if request.measure not in _MEASURES:
            raise invalid_argument(f"there is no measure {request.measure}")
        version, model = self._models.get(request.model_version) or ("", None)
        rows = self._reports.rows(version, model, request.course_id, _MEASURES[request.measure])
        if request.surprises:
            rows = surprises(rows, model)
        response = pb.ListQualitiesResponse(
            model_version=version, total_size=rows.height, next_page_token=next_token(page, rows.height)
        )
        for row in rows[page].iter_rows(named=True):
            response.qualities.add(
                measure=_NUMBERS[row["measure"]],
                resource_id=row["resource_id"],
                title=row["title"],
                course_ids=row["course_ids"],
                audience=row["audience"],
                rate=row["rate"],
                observed_quartile=row["quartile"],
                predicted_quartile=row["predicted"],
                quartile_weights=row["weights"],
            )
        for measure, reliability in model.card.reliabilities.items() if model else ():
            response.reliabilities.add(measure=_NUMBERS[measure], **dict(reliability))
        return response


def build(node: Node) -> Service:
    models = LoadedModels(
        Registry(node.home), FAMILY, FORMAT_VERSION, lambda folder, manifest: (manifest.version, Model.load(folder))
    )
    servicer = ResourceEvaluatorServicer(Reports(node.channel, ResourceSettings()), models)
    return Service(servicer, add_ResourceEvaluatorServiceServicer_to_server, warm_up=models.get)
