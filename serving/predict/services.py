"""Predict, GetModelMetadata and GetModelStatus."""

from contextlib import suppress
from importlib import import_module

import grpc
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc
from tensorflow_serving.apis.get_model_metadata_pb2 import (
    GetModelMetadataRequest,
    GetModelMetadataResponse,
    SignatureDefMap,
)
from tensorflow_serving.apis.get_model_status_pb2 import (
    GetModelStatusRequest,
    GetModelStatusResponse,
)
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from fancycle.serving.guard import CallError, Code, invalid
from fancycle.serving.predict.manager import Manager
from fancycle.serving.predict.servable import Servable
from fancycle.serving.predict.tensors import fill
from fancycle.serving.runtime import SIGNATURE


def add_services(server: grpc.Server, manager: Manager) -> list[str]:
    """Returns the names of the services added."""
    services = _Services(manager)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(services, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(services, server)
    # Reflection needs the services' descriptors. These stock modules register them, and then fail
    # on a line that was generated for protobuf 3.
    for module in ("prediction_service_pb2", "model_service_pb2"):
        with suppress(AttributeError):
            import_module(f"tensorflow_serving.apis.{module}")
    return ["tensorflow.serving.PredictionService", "tensorflow.serving.ModelService"]


class _Services:
    def __init__(self, manager: Manager) -> None:
        self._manager = manager

    def Predict(self, request: PredictRequest, _: grpc.ServicerContext) -> PredictResponse:
        servable, response = self._find(request.model_spec), PredictResponse()
        fill(response.outputs, servable.predict(request))
        _name_version(response.model_spec, request.model_spec, servable)
        response.model_spec.signature_name = SIGNATURE
        return response

    def GetModelMetadata(
        self, request: GetModelMetadataRequest, _: grpc.ServicerContext
    ) -> GetModelMetadataResponse:
        if set(request.metadata_field) != {"signature_def"}:
            raise invalid('metadata_field must be ["signature_def"].')
        servable, response = self._find(request.model_spec), GetModelMetadataResponse()
        signatures = SignatureDefMap(signature_def=servable.runtime.signatures)
        response.metadata["signature_def"].Pack(signatures)
        _name_version(response.model_spec, request.model_spec, servable)
        return response

    def GetModelStatus(
        self, request: GetModelStatusRequest, _: grpc.ServicerContext
    ) -> GetModelStatusResponse:
        """Like TF Serving, it ignores a label."""
        spec = request.model_spec
        statuses = self._manager.statuses(_model_name(spec))
        if spec.HasField("version"):
            statuses = [status for status in statuses if status.version == spec.version.value]
        if not statuses:
            raise CallError(Code.NOT_FOUND, f"No such version of {spec.name!r} has been seen.")
        return GetModelStatusResponse(model_version_status=statuses)

    def _not_offered(self, *_: object) -> None:
        raise CallError(
            Code.UNIMPLEMENTED, "This server scores by Predict, and follows models.config."
        )

    Classify = Regress = MultiInference = HandleReloadConfigRequest = _not_offered

    def _find(self, spec: ModelSpec) -> Servable:
        return self._manager.find(
            _model_name(spec),
            spec.version.value if spec.HasField("version") else None,
            spec.version_label if spec.HasField("version_label") else None,
        )


def _model_name(spec: ModelSpec) -> str:
    if not spec.name:
        raise invalid("model_spec needs a name.")
    return spec.name


def _name_version(answered: ModelSpec, asked: ModelSpec, servable: Servable) -> None:
    answered.name, answered.version.value = asked.name, servable.version
