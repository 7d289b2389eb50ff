"""What users touch: the client and the command line."""
