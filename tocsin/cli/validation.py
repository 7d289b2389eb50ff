"""Options checked by the same models as the API's parameters."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from schemas.errors import InvalidInputError

M = TypeVar("M", bound=BaseModel)


def valid(model: type[M], **values: object) -> M:
    """The model of these values, or an error that names the first one at fault."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        field, problem = str(first["loc"][0]), first["msg"].removeprefix("Value error, ")
        raise InvalidInputError(f"{field}: {problem}", field) from None
