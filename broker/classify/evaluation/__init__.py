"""Scoring a model: the tasks, their measures, and the report."""
