"""Labelled light curves: reading them, naming their classes, and cutting them."""
