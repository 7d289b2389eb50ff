"""How a TOM finds the service once `tocsin.tom` is among its `INSTALLED_APPS`."""

from django.apps import AppConfig


class TocsinConfig(AppConfig):
    """The app."""

    name = "tocsin.tom"
    label = "tocsin"

    def data_services(self) -> list[dict[str, str]]:
        """The TOM's integration point."""
        return [{"class": "tocsin.tom.service.TocsinDataService"}]
