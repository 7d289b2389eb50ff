"""A client of a broker's HTTP API. It imports astropy only to take or return one of its types."""

from tocsin.client.client import Client
from tocsin.client.connection import BrokerError
from tocsin.client.events import Stream

__all__ = ["BrokerError", "Client", "Stream"]
