"""What kernels of every stage share."""
