"""The stages at the two ends of a solve, on the GPU."""
