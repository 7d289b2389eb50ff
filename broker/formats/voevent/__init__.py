"""VOEvent 1.1, 2.0 and 2.1."""
