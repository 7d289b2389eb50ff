"""One reader per packet format: bytes in, alerts out."""
