"""A test double of `stedc.kernels.launch.cublas`, in NumPy."""

import ctypes

import numpy as np

BLAS_WORKSPACE = 256


def bind_gemm(gemm, words):
    def view(i):
        first = np.frombuffer((ctypes.c_char * 16).from_address(int(words[i])), gemm.dtype)
        strides = [gemm.dtype.itemsize * stride for stride in (*gemm.strides[i], 1)]
        return np.lib.stride_tricks.as_strided(first, gemm.shapes[i], strides)

    def call(_):
        a, b = (
            view(i) if letter == "N" else view(i).mT.conj() for i, letter in enumerate(gemm.form)
        )
        view(2)[...] = gemm.alpha * (a @ b) + (gemm.beta * view(2) if gemm.beta else 0)

    return call
