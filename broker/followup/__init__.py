"""Assets, observability, entropy drop and planning."""
