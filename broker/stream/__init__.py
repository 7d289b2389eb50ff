"""The topic log, upstream sources and outlets."""
