"""The stages on the GPU: each x.cu lies beside its launcher x.py."""
