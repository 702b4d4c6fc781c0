"""What surrounds every call: load shedding, deadlines, status codes and metrics."""

import threading
import time
from collections.abc import Callable
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc import StatusCode as Code

from fancycle.core.progress import logger
from fancycle.serving.telemetry import Telemetry

MAX_MESSAGE_BYTES = 32 * 2**20
_MAX_DETAIL = 600  # Details travel in headers, which clients cap.
_GUARDED = ("/fancycle.", "/tensorflow.serving.")  # Health must answer under any load.


class CallError(Exception):
    """Ends a call with this status."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


def invalid(message: str) -> CallError:
    return CallError(Code.INVALID_ARGUMENT, message)


class Guard(grpc.ServerInterceptor):
    def __init__(self, max_in_flight: int, telemetry: Telemetry) -> None:
        self._places = threading.BoundedSemaphore(max_in_flight)
        self._telemetry = telemetry

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        handler = continuation(details)
        if handler is None or not details.method.startswith(_GUARDED):
            return handler
        method, arrived = details.method.rpartition("/")[2], time.perf_counter()

        def guarded(message: bytes, context: grpc.ServicerContext) -> Any:
            code = Code.OK
            try:
                return self._call(handler, message, context)
            except CallError as error:
                code, reason = error.code, str(error)
            except Exception:
                logger.exception("%s failed.", method)
                code, reason = Code.INTERNAL, "The server failed; its log says why."
            finally:
                self._telemetry.count_call(method, code.name, time.perf_counter() - arrived)
            context.abort(code, reason[:_MAX_DETAIL])

        return grpc.unary_unary_rpc_method_handler(guarded, None, handler.response_serializer)

    def _call(self, handler: Any, message: bytes, context: grpc.ServicerContext) -> Any:
        if not self._places.acquire(blocking=False):
            raise CallError(Code.RESOURCE_EXHAUSTED, "The server is full. Try another replica.")
        try:
            if context.time_remaining() <= 0:
                raise CallError(Code.DEADLINE_EXCEEDED, "The deadline passed before work began.")
            try:
                request = handler.request_deserializer(message)
            except DecodeError as error:
                raise invalid(f"The request cannot be parsed: {error}") from None
            with self._telemetry.in_flight.track_inprogress():
                return handler.unary_unary(request, context)
        finally:
            self._places.release()
