"""Finding charts. The image service's stand-in takes the query that astroquery's hips2fits client
sends, and the star catalogue's is a TAP service that answers in CSV."""

import io
from urllib.parse import parse_qsl, urlsplit

import fastavro
import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.time import Time
from astropy.wcs import WCS
from PIL import Image

from broker.context.remote import sky_survey
from broker.context.sky_survey_settings import SkySurveySettings
from broker.followup.finding_chart import finding_chart, legend_line
from broker.pipeline.broker import Broker
from broker.services.followup import finder
from broker.simulate.packets import ztf_packet
from broker.sky.pictures import Landmark, Picture
from tests.harness import feed
from tests.stream.servers import web_server

TARGET = Landmark("ZTF26aaaaaaa", 150.0, 60.0)
STARS = """ra,dec,pmra,pmdec,phot_g_mean_mag,ruwe
150.02,60.01,400.0,-250.0,15.0,1.0
149.95,59.99,1.0,1.0,17.0,1.1
150.0005,60.0,1.0,1.0,16.0,1.0
150.004,60.002,1.0,1.0,20.0,1.0
150.006,59.996,1.0,1.0,15.0,3.0
149.99,60.004,,,15.0,
149.99,59.995,1.0,1.0,15.0,1.0
149.99,59.9955,1.0,1.0,19.5,1.0
"""
"""Two that will do; then the target itself, a faint one, a binary, no motion, and a blend."""


def sky(request):
    if request.path == "/tap/sync":
        form = dict(parse_qsl(request.body.decode()))
        assert form["LANG"] == "ADQL" and "CIRCLE('ICRS', 150.0000000, 60.0000000" in form["QUERY"]
        return 200, {}, STARS.encode()
    query = dict(parse_qsl(urlsplit(request.path).query))
    assert (query["hips"], query["format"]) == ("CDS/P/DSS2/red", "fits")
    size, wcs = int(query["width"]), WCS(naxis=2)
    wcs.wcs.ctype = [f"RA---{query['projection']}", f"DEC--{query['projection']}"]
    wcs.wcs.crval, wcs.wcs.crpix = [float(query["ra"]), float(query["dec"])], [size / 2] * 2
    wcs.wcs.cdelt = np.array([-1, 1]) * float(query["fov"]) / size
    written = io.BytesIO()
    pixels = np.random.default_rng(0).normal(size=(size, size))
    fits.PrimaryHDU(pixels, wcs.to_header()).writeto(written)
    return 200, {}, written.getvalue()


def settings(url):
    return {"survey": "CDS/P/DSS2/red", "image_url": f"{url}/image", "stars_url": f"{url}/tap"}


def chart_contents(home, url):
    lines = [f'{key} = "{value}"' for key, value in settings(url).items()]
    (home / "tocsin.toml").write_text("\n".join(["[finding_charts]", *lines]))
    with Broker(home) as broker:
        feed(broker, ztf_packet(dec=60, cutouts={"science": np.ones((63, 63))}))
        assert finder.finding_chart(broker, TARGET.name).startswith(b"\x89PNG")
        return finder.contents(broker, TARGET)


def test_a_sky_survey_gives_a_field_of_arcminutes_with_offset_stars(tmp_path):
    with web_server(sky) as url:
        _, landmarks, pictures = chart_contents(tmp_path, url)
    assert [picture.reach_arcsec for picture in pictures] == pytest.approx([120, 31.9], abs=0.6)
    assert [landmark.name for landmark in landmarks] == ["G = 15.0", "G = 17.0"]


@pytest.mark.parametrize("reply", [(503, {}, b"busy"), (200, {}, b"<html>Sign in</html>")])
def test_a_service_that_fails_leaves_the_alerts_image_and_says_so(tmp_path, reply):
    with web_server(lambda _: reply) as url:
        remarks, landmarks, pictures = chart_contents(tmp_path, url)
    assert (len(pictures), landmarks) == (1, [])
    assert "image service" in remarks[1] and "star catalogue" in remarks[2]


def test_offsets_run_from_the_star_as_it_is_now_to_the_target():
    with web_server(sky) as url:
        star = sky_survey.offset_stars(SkySurveySettings(**settings(url)), 150, 60, 61_000)[0]
    motion = {"pm_ra_cosdec": 400 * u.mas / u.yr, "pm_dec": -250 * u.mas / u.yr}
    then = SkyCoord(150.02 * u.deg, 60.01 * u.deg, 50 * u.pc, **motion, obstime=Time("J2016"))
    now = then.apply_space_motion(Time(61_000, format="mjd"))
    offsets = SkyCoord(now.ra, now.dec).spherical_offsets_to(SkyCoord(150, 60, unit="deg"))
    west, south = (-offset.arcsec for offset in offsets)
    line = legend_line("A", Landmark("", star.ra, star.dec), TARGET)
    assert f"{west:6.2f}″ W {south:6.2f}″ S" in line


def test_a_source_to_the_north_east_is_drawn_up_and_to_the_left():
    pixels = np.random.default_rng(0).normal(size=(60, 60))
    pixels[44:50, 44:50] = 50
    header = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 150, "CRVAL2": 60}
    # Turned by a right angle: columns run north, and rows east.
    header |= {"CRPIX1": 30, "CRPIX2": 30, "CD1_2": 1e-4, "CD2_1": 1e-4, "CD1_1": 0, "CD2_2": 0}
    drawn = finding_chart(TARGET, "", [], [Picture.from_header(pixels, header, 150, 60)])
    shades = np.asarray(Image.open(io.BytesIO(drawn)).convert("L").reduce(30))
    rows, columns = np.nonzero(shades < 10)
    assert len(rows) and rows.max() < shades.shape[0] / 2 and columns.max() < shades.shape[1] / 2


def test_rubins_rotated_stamps_are_placed_as_their_headers_say(data, tmp_path):
    path = data / "packets/rubin/v10.0-via-fink/part-2-918301.avro"
    with path.open("rb") as file:
        record = next(fastavro.reader(file))
    source, header = record["diaSource"], fits.getheader(io.BytesIO(record["cutoutScience"]))
    with Broker(tmp_path) as broker:
        feed(broker, path.read_bytes())
        picture = finder.stamp(
            broker, Landmark(str(source["diaSourceId"]), source["ra"], source["dec"])
        )
    centre = [*((np.array(picture.pixels.shape) - 1) / 2), 1]
    assert np.hypot(*picture.to_sky @ centre) < 0.3
    assert np.degrees(np.arctan2(*picture.to_sky[:, 1])) == pytest.approx(header["ROTPA"], abs=1)
    assert np.linalg.det(picture.to_sky[:, :2]) == pytest.approx(-(0.2**2), rel=0.02)
