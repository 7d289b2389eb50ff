"""A message as a VOEvent 2.0, with the class probabilities in `Why/Inference`."""

import re
from urllib.parse import quote

from lxml import etree

from broker.stream.outlets.xml import add, serialise
from schemas.subscriptions import Fields
from schemas.times import from_mjd

NAMESPACE = "http://www.ivoa.net/xml/VOEvent/v2.0"
COORDINATES = "UTC-ICRS-GEO"
MARK = "#tocsin-"
"""In the IVORN of every VOEvent that a Tocsin writes."""
LEAST_PROBABILITY = 0.001
ONE_ARCSEC_DEG = 1 / 3600
PARAMS: dict[str, dict[str, str]] = {
    "event_id": {"ucd": "meta.record"},
    "object_id": {"ucd": "meta.id;meta.main"},
    "alert_id": {"ucd": "meta.id"},
    "kind": {},
    "survey": {},
    "class_id": {"ucd": "src.class"},
    "previous_class_id": {},
    "label": {},
    "retracted": {},
    "simulated": {},
    "last_mag": {"ucd": "phot.mag", "unit": "mag"},
    "last_band": {"ucd": "instr.bandpass"},
    "first_mjd": {"ucd": "time.start", "unit": "d"},
    "rise_mag_per_day": {"unit": "mag/d"},
    "n_detections": {"ucd": "meta.number"},
    "entropy_bits": {"unit": "bit"},
    "anomaly": {},
    "model_version": {"ucd": "meta.version"},
}
GROUPS = ("matches", "context", "watchlist_match")
_CITABLE = re.compile(r"ivo://[\w.~/-]+#[\w.~:+/=,@-]+", re.ASCII)


def to_voevent(message: Fields, ivorn: str) -> bytes:
    """The packet that `ivorn` publishes for a message. A simulated one is a test."""
    stamp = re.sub(r"[-:]|\..*", "", message["issued_at"])
    root = etree.Element(
        f"{{{NAMESPACE}}}VOEvent",
        version="2.0",
        ivorn=f"{ivorn}{MARK}{stamp}-{message['event_id']}",
        role="test" if message["simulated"] else "observation",
        nsmap={"voe": NAMESPACE},
    )
    who = add(root, "Who")
    add(who, "AuthorIVORN", ivorn)
    add(who, "Date", message["issued_at"].partition(".")[0])

    what = add(root, "What")
    for name, attributes in PARAMS.items():
        _param(what, name, message[name], attributes)
    for group in GROUPS:
        if message[group]:
            members = add(what, "Group", name=group)
            for name, value in message[group].items():
                _param(members, name, value, {})

    _where_when(root, message)
    _why(root, message)

    # Every packet about an object cites one thread, so that one retraction withdraws them all.
    citations = add(root, "Citations")
    thread = f"{ivorn}{MARK}object/{quote(message['object_id'], safe='')}"
    add(citations, "EventIVORN", thread, cite="retraction" if message["retracted"] else "followup")
    if not message["retracted"] and _CITABLE.fullmatch(message["alert_id"] or ""):
        add(citations, "EventIVORN", message["alert_id"], cite="followup")
    return serialise(root)


def _param(parent: etree._Element, name: str, value: object, attributes: dict[str, str]) -> None:
    if value is not None:
        form = {int: "int", float: "float"}.get(type(value), "string")
        text = str(value).lower() if isinstance(value, bool) else value
        add(parent, "Param", name=name, value=text, dataType=form, **attributes)


def _where_when(root: etree._Element, message: Fields) -> None:
    data = add(add(root, "WhereWhen"), "ObsDataLocation")
    add(data, "ObservatoryLocation", id="GEOSURFACE")
    observation = add(data, "ObservationLocation")
    add(observation, "AstroCoordSystem", id=COORDINATES)
    coordinates = add(observation, "AstroCoords", coord_system_id=COORDINATES)
    if message["last_mjd"] is not None:
        instant = add(add(coordinates, "Time", unit="s"), "TimeInstant")
        add(instant, "ISOTime", f"{from_mjd(message['last_mjd']):%Y-%m-%dT%H:%M:%S.%f}")
    if message["ra"] is not None and message["dec"] is not None:
        position = add(coordinates, "Position2D", unit="deg")
        add(position, "Name1", "RA")
        add(position, "Name2", "Dec")
        value = add(position, "Value2")
        add(value, "C1", message["ra"])
        add(value, "C2", message["dec"])
        # The schema demands a radius. Optical surveys that state none are good to an arcsecond.
        unstated = 0 if message["kind"] == "trigger" else ONE_ARCSEC_DEG
        add(position, "Error2Radius", message["error_radius_deg"] or unstated)


def _why(root: etree._Element, message: Fields) -> None:
    """The object's own class comes first, as many readers look no further."""
    why = add(root, "Why")
    add(why, "Name", message["object_id"])
    own, probabilities = message["class_id"], message["probabilities"]
    if own and not probabilities:
        add(add(why, "Inference", relation="identified"), "Concept", own)
    for name in sorted(probabilities, key=lambda name: (name != own, -probabilities[name])):
        if probabilities[name] >= LEAST_PROBABILITY:
            inference = add(
                why, "Inference", probability=probabilities[name], relation="identified"
            )
            add(inference, "Concept", name)
