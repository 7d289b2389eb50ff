"""A Django app that offers a broker to a TOM Toolkit 3 project as a data service."""
