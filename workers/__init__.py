"""The long-running stages and the loop they share."""
