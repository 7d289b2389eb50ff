"""The application: every router, behind the limits and the check on who may read."""

from importlib.metadata import version

from fastapi import Depends, FastAPI

from broker.api import alerts, errors, objects, reports, status
from broker.api.dependencies import reader
from broker.api.limits import Limits
from broker.pipeline.broker import Broker

ROUTERS = (
    status.router,
    reports.router,
    # An id may hold slashes, so `/alerts/{id}` and `/objects/{id}` match all below them: keep last.
    alerts.router,
    objects.router,
)


def create_app(broker: Broker) -> FastAPI:
    """The API of one home."""
    app = FastAPI(
        title="Tocsin",
        summary="A real-time broker for astronomical transient alerts",
        version=version("tocsin"),
        responses=errors.RESPONSES,
        redoc_url=None,
    )
    app.state.broker = broker
    errors.install(app)
    app.add_middleware(Limits, requests_per_second=broker.settings.api.requests_per_second)
    app.include_router(status.probes)
    for router in ROUTERS:
        app.include_router(router, prefix="/v1", dependencies=[Depends(reader)])
    return app
