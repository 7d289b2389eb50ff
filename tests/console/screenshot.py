"""Take the README's picture of a simulated night: `python -m tests.console.screenshot`."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from broker.simulate.night import simulate_night
from schemas.times import now_mjd
from tests.client.serving import serving
from tests.console.browser import chromium, settled

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "console.png"

if __name__ == "__main__":
    packets = [packet.data for packet in simulate_night(0, now_mjd())]
    with (
        TemporaryDirectory() as home,
        serving(Path(home), packets, "simulated = true") as served,
        chromium() as browser,
    ):
        page = browser.new_page(viewport={"width": 1360, "height": 850})
        page.set_default_timeout(120_000)
        page.goto(f"{served.url}/#token={served.token}")
        settled(page)
        picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        PICTURE, optimize=True
    )
