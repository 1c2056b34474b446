"""Shampoo's preconditioned gradient L^(-1/4) G R^(-1/4), for a batch of layers in torch."""

import torch

from stedc.linalg import eigh


def inverse_root(statistics: torch.Tensor, p: int, damping: float) -> torch.Tensor:
    """(statistics + damping I)^(-1/p), for positive semidefinite matrices (..., n, n)."""
    w, v = eigh(statistics)
    scales = (w.clamp(min=0) + damping) ** (-1 / p)  # rounding can take a zero below zero
    return (v * scales.unsqueeze(-2)) @ v.mT


def precondition(history: torch.Tensor, damping: float = 1e-3) -> torch.Tensor:
    """The last of the gradients (steps, layers, rows, columns), preconditioned by them all."""
    left, right = (history @ history.mT).sum(0), (history.mT @ history).sum(0)
    return inverse_root(left, 4, damping) @ history[-1] @ inverse_root(right, 4, damping)


def main(device: str) -> None:
    torch.manual_seed(0)
    history = torch.randn(3, 4, 48, 24, device=device) * torch.logspace(0, -2, 24, device=device)
    before, after = (torch.linalg.cond(x).max() for x in (history[-1], precondition(history)))
    print(f"condition number of the step: {before:.1f} plain, {after:.1f} preconditioned")


if __name__ == "__main__":
    main("cuda" if torch.cuda.is_available() else "cpu")
