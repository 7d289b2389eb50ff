"""Packets in the real formats: a simulated night, and builders for writing fixtures."""
