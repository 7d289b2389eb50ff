"""What goes on a target's finding chart: the alert's image, and a sky survey's if one is set."""

from textwrap import fill

from broker.context.remote import sky_survey
from broker.formats.attachments import cutout_files, read_image
from broker.pipeline.annotate import describe
from broker.pipeline.broker import Broker
from broker.services.query import alerts, objects
from broker.sky.pictures import Landmark, Picture
from broker.surveys import SURVEYS
from schemas.errors import InvalidInputError, NotFoundError, UnavailableError
from schemas.records import AlertRecord
from schemas.times import now_mjd

ZTF_ARCSEC_PER_PIXEL = 1.012
LISTED_ALERTS, OPENED_ALERTS = 1000, 10
MOST_LANDMARKS = 5
CAPTION_WIDTH = 75


def _science_image(broker: Broker, alert: AlertRecord, target: Landmark) -> Picture | None:
    try:
        file = cutout_files(broker.reader, alerts.original(broker, alert.id), alert.id)["science"]
        pixels, header = read_image(file, "science")
    except (InvalidInputError, NotFoundError, KeyError):  # damaged, past retention, or not sent
        return None
    if not SURVEYS[alert.format].north_up:
        return Picture.from_header(pixels, header, target.ra, target.dec)
    # A stamp from a detector's edge is cut short, and the target is not at its centre.
    whole = pixels.shape[0] == pixels.shape[1]
    return Picture.north_up(pixels, ZTF_ARCSEC_PER_PIXEL) if whole else None


def stamp(broker: Broker, target: Landmark) -> Picture | None:
    """The newest science image whose orientation is known."""
    listed = alerts.page(broker, target.name, LISTED_ALERTS, None).data
    surveyed = [alert for alert in listed if alert.format in SURVEYS]
    surveyed.sort(key=lambda alert: alert.time or alert.received_at, reverse=True)
    images = (_science_image(broker, alert, target) for alert in surveyed[:OPENED_ALERTS])
    return next(filter(None, images), None)


def _catalogued(broker: Broker, object_id: str) -> list[Landmark]:
    context = describe(broker, object_id, objects.load_one(broker, object_id).current)
    return [
        Landmark(match.name or answer.catalog, match.ra, match.dec)
        for answer in context.catalogs
        for match in answer.matches
    ][:MOST_LANDMARKS]


def contents(broker: Broker, target: Landmark) -> tuple[list[str], list[Landmark], list[Picture]]:
    """Remarks, landmarks and pictures, the widest first. A service that fails is a remark."""
    own, settings = stamp(broker, target), broker.settings.finding_charts
    remarks = ["the alert's science image" if own else "no image in its alerts"]
    pictures, stars = [own] if own else [], []
    if settings and not broker.settings.simulated:
        try:
            pictures.insert(0, sky_survey.image(settings, target.ra, target.dec))
            remarks = [settings.survey]
        except UnavailableError as error:
            remarks.append(str(error))
        try:
            stars = sky_survey.offset_stars(settings, target.ra, target.dec, now_mjd())
            remarks.append("Gaia DR3 stars at today's positions" if stars else "no offset star")
        except UnavailableError as error:
            remarks.append(str(error))
    landmarks = [Landmark(f"G = {star.mag:.1f}", star.ra, star.dec) for star in stars]
    return remarks, landmarks or _catalogued(broker, target.name), pictures


def finding_chart(broker: Broker, name: str) -> bytes:
    """The chart of the object with this name, as PNG."""
    found = objects.get(broker, name)
    if found.ra is None or found.dec is None:
        raise InvalidInputError(f"{name!r} has no position", "id")
    target = Landmark(found.id, found.ra, found.dec)
    remarks, landmarks, pictures = contents(broker, target)
    facts = [
        "simulated" if found.simulated else None,
        found.class_id,
        found.last_mag and f"{found.last_band} = {found.last_mag:.1f} at MJD {found.last_mjd:.1f}",
    ]
    caption = (
        f"{'; '.join(map(str, filter(None, facts)))}\n{fill('; '.join(remarks), CAPTION_WIDTH)}"
    )
    from broker.followup import finding_chart as drawing  # Matplotlib, which few servers need

    return drawing.finding_chart(target, caption, landmarks, pictures)
