import base64
import io

import numpy as np
import pytest
from PIL import Image

from broker.api.cutouts import stretch


def test_a_source_shows_where_it_is_and_with_its_sign(http):
    pictures = {
        stamp["name"]: np.array(Image.open(io.BytesIO(base64.b64decode(stamp["png_base64"]))))
        for stamp in http.get("/alerts/1/cutouts").json()["data"]
    }
    assert list(pictures) == ["science", "difference"]
    assert pictures["science"][5, 20] == 255
    assert np.median(pictures["science"]) < 60
    assert pictures["difference"][5, 20] == 0
    assert np.median(pictures["difference"]) == pytest.approx(127.5, abs=1)


def test_an_alert_without_images(http):
    assert http.get("/alerts/2/cutouts").json() == {"data": []}
    assert http.get("/alerts/999/cutouts").status_code == 404


@pytest.mark.parametrize("value", [0, 5, np.nan, np.inf])
def test_a_blank_image_is_one_shade(value):
    shades = stretch(np.full((4, 4), value, np.float32), signed=False)
    assert np.ptp(shades) == 0
    assert 0 <= shades[0, 0] < 1
