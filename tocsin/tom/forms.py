"""The form on a TOM's query page."""

from django import forms
from django.core.exceptions import ValidationError
from tom_dataservices.forms import BaseQueryForm

from tocsin.client.values import degrees


def _is_position(text: str) -> None:
    try:
        degrees(text)
    except ValueError:
        raise ValidationError("Write degrees (187.278 2.052) or 12:29:06.7 +02:03:09.") from None


class TocsinForm(BaseQueryForm):
    """An object by name, or a search."""

    name = forms.CharField(required=False, help_text="Any id or name of one object.")
    class_id = forms.CharField(required=False, label="Class", help_text="supernova, sn_ia, tde, …")
    min_probability = forms.FloatField(required=False, min_value=0, max_value=1)
    position = forms.CharField(
        required=False, validators=[_is_position], help_text="RA and Dec: degrees or sexagesimal."
    )
    radius_arcsec = forms.FloatField(required=False, min_value=0, label="Radius (arcsec)")
    max_mag = forms.FloatField(required=False, label="Brighter than (mag)")
    days = forms.FloatField(
        required=False, min_value=0, max_value=36_500, label="Detected in the last (days)"
    )

    def simple_fields(self) -> list[str]:
        """The fields that show before the advanced form is opened."""
        return ["name", "class_id"]
