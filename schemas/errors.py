"""Errors that a user can act on. The API sends them as JSON and the command line prints them."""


class TocsinError(Exception):
    """A fault with a stable code, an HTTP status and, where there is one, the field at fault."""

    code = "error"
    status = 500

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class InvalidInputError(TocsinError):
    """A file, setting or parameter cannot be used as it is."""

    code = "invalid_input"
    status = 422


class NotFoundError(TocsinError):
    """Nothing goes by that name."""

    code = "not_found"
    status = 404


class ConflictError(TocsinError):
    """Someone else got there first."""

    code = "conflict"
    status = 409


class TooLargeError(TocsinError):
    """The input is beyond a stated limit."""

    code = "too_large"
    status = 413


class UnavailableError(TocsinError):
    """The disk, the database or the log cannot serve now; the same call may work later."""

    code = "unavailable"
    status = 503
    wait_s = 0.0
    """How long whatever failed has asked to be left alone."""


class UnauthorizedError(TocsinError):
    """The caller sent no token, or one that we do not know."""

    code = "unauthorized"
    status = 401


class ForbiddenError(TocsinError):
    """The caller's token does not allow this."""

    code = "forbidden"
    status = 403


class TooManyRequestsError(TocsinError):
    """The caller is beyond the request rate."""

    code = "too_many_requests"
    status = 429


class RejectedError(InvalidInputError):
    """A packet cannot be read. Its bytes are kept, and can be tried again."""

    code = "rejected"
