"""What handlers are given: the broker, and a caller who has been let in."""

import re
from collections.abc import Callable
from functools import partial
from ipaddress import ip_address
from typing import Annotated

from fastapi import Depends, Path, Request
from fastapi.security import APIKeyQuery, HTTPAuthorizationCredentials, HTTPBearer

from broker.pipeline.broker import Broker
from broker.store import tokens
from broker.store.tokens import Scope
from schemas.errors import ForbiddenError, UnauthorizedError

ANONYMOUS = "anonymous"
PROXY_HEADER = re.compile("forwarded$|x-forwarded-|x-real-ip$|via$")


async def _broker(request: Request) -> Broker:
    broker: Broker = request.app.state.broker
    return broker


BrokerDep = Annotated[Broker, Depends(_broker)]
ObjectName = Annotated[
    str, Path(alias="id", description="Any id or name of the object, or one of its alerts' ids.")
]

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
_InQuery = Annotated[str | None, Depends(APIKeyQuery(name="token", auto_error=False))]


def is_loopback(host: str | None) -> bool:
    """Whether a host name or address can only be this machine."""
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def _is_local(request: Request, broker: Broker) -> bool:
    """Not through a proxy, nor from a web page that has pointed its own name at this machine."""
    proxied = broker.settings.api.proxied or any(map(PROXY_HEADER.match, request.headers))
    return (
        is_loopback(broker.settings.api.host) and is_loopback(request.url.hostname) and not proxied
    )


def _admit(broker: Broker, token: str | None, needed: Scope) -> str:
    if token is None:
        raise UnauthorizedError(
            f"send a {needed} token as 'Authorization: Bearer TOKEN'; see 'tocsin token'",
            "authorization",
        )
    with broker.database.read() as connection:
        found = tokens.holder(connection, token)
    if found is None:
        raise UnauthorizedError("the token is unknown or revoked", "authorization")
    name, scope = found
    if not scope.allows(needed):
        raise ForbiddenError(f"this needs a {needed} token; yours is {scope}", "authorization")
    return name


def reader(request: Request, broker: BrokerDep, bearer: _Bearer, in_query: _InQuery) -> str:
    """The name of a caller who may read. Feed readers and VO tools can only put it in the URL."""
    token = bearer.credentials if bearer else in_query
    if token is None and (broker.settings.api.public or _is_local(request, broker)):
        return ANONYMOUS
    return _admit(broker, token, Scope.READ)


async def _recheck(
    request: Request, broker: BrokerDep, bearer: _Bearer, in_query: _InQuery
) -> Callable[[], str]:
    return partial(reader, request, broker, bearer, in_query)


Recheck = Annotated[Callable[[], str], Depends(_recheck)]
"""For a long reply: fails once the caller's token is revoked."""


def writer(broker: BrokerDep, bearer: _Bearer) -> str:
    """The name of a caller who may write."""
    return _admit(broker, bearer.credentials if bearer else None, Scope.WRITE)


def admin(broker: BrokerDep, bearer: _Bearer) -> str:
    """The name of a caller who may administer."""
    return _admit(broker, bearer.credentials if bearer else None, Scope.ADMIN)


Writer = Annotated[str, Depends(writer)]
Admin = Annotated[str, Depends(admin)]
