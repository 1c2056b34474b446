"""The recurrences of `stedc.sturm` on the GPU."""
