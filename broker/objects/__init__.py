"""Which alerts make one object, and what they say of it together."""
