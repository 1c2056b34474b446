"""Each stage judged and timed on its own input: `check_stages`."""
