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
