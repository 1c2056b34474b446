"""The divide-and-conquer tree on the GPU. A level is one launch a stage, for all of its merges."""
