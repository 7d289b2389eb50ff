"""Fitting a model: examples for each node, then its experts, then their fusion."""
