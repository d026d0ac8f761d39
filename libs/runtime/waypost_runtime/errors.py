"""Failures that a caller can act on. Raised in a servicer, each becomes its canonical gRPC status."""

import grpc


class ServiceError(grpc.RpcError):
    """Also an RpcError, so a caller handles in-process and remote failures alike."""

    def __init__(self, details: str, status: grpc.StatusCode = grpc.StatusCode.INTERNAL) -> None:
        super().__init__(details)
        self._status = status

    def code(self) -> grpc.StatusCode:
        return self._status

    def details(self) -> str:
        return str(self)


def invalid_argument(details: str) -> ServiceError:
    return ServiceError(details, grpc.StatusCode.INVALID_ARGUMENT)


def not_found(details: str) -> ServiceError:
    return ServiceError(details, grpc.StatusCode.NOT_FOUND)


def failed_precondition(details: str) -> ServiceError:
    return ServiceError(details, grpc.StatusCode.FAILED_PRECONDITION)


def unavailable(details: str) -> ServiceError:
    return ServiceError(details, grpc.StatusCode.UNAVAILABLE)


def data_loss(details: str) -> ServiceError:
    return ServiceError(details, grpc.StatusCode.DATA_LOSS)


def check_limit(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise ServiceError(f"{amount:,} {what} is over the limit of {limit:,}", grpc.StatusCode.RESOURCE_EXHAUSTED)
