"""What a TOM's user does, through its own pages. It runs in that project's `manage.py shell`."""

import json
from pathlib import Path

import tdtax
from django.conf import settings
from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse
from tom_targets.models import Target

browser = Client(HTTP_HOST="localhost")
browser.force_login(User.objects.create_superuser("observer"))


def post(page, **fields):
    reply = browser.post(reverse(page), {"data_service": "Tocsin", **fields}, follow=True)
    assert reply.status_code == 200
    return reply.content.decode()


def described(target):
    points = target.photometryreduceddatum_set.order_by("timestamp")
    return {
        "place": [target.ra, target.dec],
        "names": target.names,
        "tags": target.tags,
        "points": [[p.timestamp.isoformat(), p.bandpass, p.brightness, p.limit] for p in points],
    }


def tdtax_names(node):
    return {node["class"]}.union(*map(tdtax_names, node.get("subclasses", [])))


seen = {
    "form": browser.get(reverse("dataservices:create") + "?data_service=Tocsin").content.decode()
}
seen["cone"] = post("dataservices:create", position="00:40:00 +00:03:00", radius_arcsec=40)
seen["mistake"] = post("dataservices:create", class_id="<b>nova")
seen["bad position"] = post("dataservices:create", position="here")

post("dataservices:create", name="ZTF26aaaaaaa")
post("dataservices:create-target", query_id="", selected_results=0)
target = Target.objects.get()
seen["created"] = described(target)
post("dataservices:update-data", target=target.id)
seen["updated"] = described(target)

own = Target.objects.create(name="My nova", type="SIDEREAL", ra=10.0001, dec=0.03)
post("dataservices:update-data", target=own.id)
seen["by position"] = described(own)

settings.DATA_SERVICES["Tocsin"]["api_key"] = "wrong"
seen["wrong token"] = post("dataservices:create", name="ZTF26row01")

seen["tdtax"] = sorted(tdtax_names(tdtax.taxonomy))
Path("seen.json").write_text(json.dumps(seen))
