"""Avro packets, read straight into the few columns that a survey's `Layout` asks for."""
