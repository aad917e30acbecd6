"""The ways in which a call fails."""


class ApiError(Exception):
    """An HTTP 400 whose `kind` boto3 reports as the error code."""

    kind: str

    def body(self) -> dict[str, str]:
        return {"__type": self.kind, "Message": str(self)}


class RequestError(ApiError):
    """The marketplace refuses a requester or a worker. Nothing has changed."""

    kind = "RequestError"

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.code = f"AWS.MechanicalTurk.{cause}"

    def body(self) -> dict[str, str]:
        return super().body() | {"TurkErrorCode": self.code}


class Throttled(ApiError):
    kind = "ThrottlingException"


class Unsupported(ApiError):
    """Real MTurk had this and the sandbox does not, so it must not pass for a refusal."""

    kind = "NotImplemented"

    def __init__(self, feature: str) -> None:
        super().__init__(f"The MTurk sandbox does not implement {feature}.")


class ReplyDropped(Exception):
    """The operation ran, and its caller must not learn the outcome."""


def invalid(message: str) -> RequestError:
    return RequestError("InvalidParameterValue", message)


def missing(kind: str, key: str) -> RequestError:
    return RequestError(f"{kind}DoesNotExist", f"{kind} {key} does not exist.")
