"""The papers' experiments, rerun on held-out data through Tocsin's own functions."""
