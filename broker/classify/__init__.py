"""Experts, the cascade, calibration and training."""
