"""Search a broker from a TOM, make targets of its objects and pull their photometry."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from astropy.time import Time
from django.conf import settings
from django.db import transaction
from django.utils.html import escape
from tom_dataproducts.models import PhotometryReducedDatum
from tom_dataservices.dataservices import DataService, QueryServiceError
from tom_targets.models import Target

from tocsin.client import BrokerError, Client, values
from tocsin.tom.forms import TocsinForm

MAX_RESULTS = 100
"""As many as a TOM's result page shows."""
SAME_SOURCE_ARCSEC = 2.0
NAME_LENGTH = 100
NOT_IN_A_NAME = str.maketrans(dict.fromkeys("<>&\"'", "_"))
"""A TOM writes a target's name into some of its messages without escaping it."""

Query = Mapping[str, Any]


def _target_name(name: str) -> str:
    return name.translate(NOT_IN_A_NAME)[-NAME_LENGTH:]


class TocsinDataService(DataService):
    """Set `DATA_SERVICES["Tocsin"]` to `{"base_url": ..., "api_key": ...}` for a remote broker."""

    name = "Tocsin"
    verbose_name = "Tocsin alert broker"

    @classmethod
    def get_form_class(cls) -> type[TocsinForm]:
        """The query form."""
        return TocsinForm

    @contextmanager
    def _client(self) -> Iterator[Client]:
        configured = getattr(settings, "DATA_SERVICES", {}).get(self.name, {})
        try:
            with Client(configured.get("base_url"), configured.get("api_key")) as client:
                yield client
        except BrokerError as error:
            raise QueryServiceError(escape(str(error))) from error

    def build_query_parameters(self, parameters: Query, **_: Any) -> dict[str, Any]:
        """The form's fields as the parameters of `GET /v1/objects`."""
        given = {name: value for name, value in parameters.items() if value not in (None, "")}
        others = {name: given.get(name) for name in ("name", "min_probability", "max_mag")}
        if "days" in given:
            others["since"] = datetime.now(UTC) - timedelta(days=given["days"])
        cone = given.get("position"), given.get("radius_arcsec")
        return values.conditions(given.get("class_id"), *cone, others)

    def query_service(self, query_parameters: Query, **_: Any) -> list[dict[str, Any]]:
        """The broker's records: of the one object with that name, or else of a search."""
        with self._client() as client:
            named = query_parameters.keys() == {"name"} and _known(client, query_parameters["name"])
            self.query_results: list[dict[str, Any]] = (
                [named]
                if named
                else client.get("objects", limit=MAX_RESULTS, **query_parameters)["data"]
            )
        return self.query_results

    def query_targets(self, query_parameters: Query, **_: Any) -> list[dict[str, Any]]:
        """A row of the result page for each object that has a position."""
        return [
            {
                "name": found["id"],
                "ra": round(found["ra"], 7),
                "dec": round(found["dec"], 7),
                "class": found["class_id"],
                "probability": _rounded(found["probabilities"].get(found["class_id"])),
                "magnitude": _rounded(found["last_mag"]),
                "band": found["last_band"],
                "mjd": _rounded(found["last_mjd"]),
                "survey": found["survey"] + (" (simulated)" if found["simulated"] else ""),
            }
            for found in self.query_service(query_parameters)
            if found["ra"] is not None
        ]

    def create_target_from_query(self, target_result: Query, **_: Any) -> Target:
        """The target, not yet saved."""
        place = {"ra": target_result["ra"], "dec": target_result["dec"], "epoch": 2000}
        return Target(name=_target_name(target_result["name"]), type=Target.SIDEREAL, **place)

    def create_target_extras_from_query(self, query_results: Query, **_: Any) -> dict[str, Any]:
        """The classification at the time, as tags of the target."""
        tags = {f"tocsin_{name}": query_results[name] for name in ("class", "probability")}
        return {tag: value for tag, value in tags.items() if value is not None}

    def build_query_parameters_from_target(self, target: Target, **_: Any) -> dict[str, Any]:
        """The object that goes by one of the target's names, or else lies at its position."""
        with self._client() as client:
            for name in target.names:
                if found := _known(client, name):
                    return {"name": found["id"]}
            if target.ra is None or target.dec is None:
                return {}
            nearest = client.crossmatch((target.ra, target.dec), SAME_SOURCE_ARCSEC)
        return {"name": str(nearest["id"][0])} if len(nearest) else {}

    def query_aliases(
        self, query_parameters: Query | None = None, target: Target | None = None, **_: Any
    ) -> list[str]:
        """The object's names, but for the ids of its packets and reports."""
        query = self.build_query_parameters_from_target(target) if target else query_parameters
        if not query or "name" not in query:
            return []
        with self._client() as client:
            names = client.object(query["name"])["names"]
        return [_target_name(name) for name in names if not name.startswith(("ivo:", "report-"))]

    def query_photometry(self, query_parameters: Query, **_: Any) -> list[dict[str, Any]]:
        """Detections and limits. A TOM has no place for the sign of a negative subtraction."""
        if "name" not in query_parameters:
            return []
        with self._client() as client:
            curve = client.lightcurve(query_parameters["name"])
        points = [values.plain(dict(row)) for row in curve]
        return [p for p in points if (p["limit_mag"] if p["mag"] is None else p["sign"] >= 0)]

    def create_reduced_datums_from_query(
        self, target: Target, data: list[dict[str, Any]], data_type: str | None = None, **_: Any
    ) -> list[PhotometryReducedDatum]:
        """Store the points. Pulling again updates them, as a survey may revise its history."""
        times = Time([point["mjd"] for point in data], format="mjd").to_datetime(UTC)
        with transaction.atomic():
            return [
                PhotometryReducedDatum.objects.update_or_create(
                    target=target,
                    timestamp=time,
                    bandpass=point["band"],
                    instrument=point["survey"],
                    reduction_version="forced" if point["origin"] == "forced" else "",
                    source_name=self.name,
                    defaults={
                        "brightness": point["mag"],
                        "brightness_error": point["mag_err"],
                        "limit": point["limit_mag"] if point["mag"] is None else None,
                        "unit": "mag",
                    },
                )[0]
                for time, point in zip(times, data, strict=True)
            ]


def _known(client: Client, name: str) -> dict[str, Any] | None:
    try:
        return dict(client.object(name))
    except BrokerError as error:
        if error.code != "not_found":
            raise
        return None


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)
