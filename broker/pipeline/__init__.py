"""The steps that join the science to the store and the log."""
