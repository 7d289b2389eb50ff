"""Numbers that describe an object, shared by training, offline classification and the workers."""
