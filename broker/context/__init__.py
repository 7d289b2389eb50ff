"""Catalogues, crossmatch and host association."""
