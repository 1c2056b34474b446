"""Householder reduction and back-transformation on the GPU."""
