"""Text formats that the command line and `reference` both read."""
