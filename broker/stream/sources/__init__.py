"""Upstream feeds. Each kind has its settings in `settings` and a module that reads it."""
