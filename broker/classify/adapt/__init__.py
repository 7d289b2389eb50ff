"""Carrying a model to another survey with few labels or none."""
