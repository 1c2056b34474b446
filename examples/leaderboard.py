"""An entry in the form that the GPU MODE `eigh` leaderboard takes."""

import torch

import stedc


def custom_kernel(data: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Eigenvectors Q and ascending eigenvalues L of data (batch, n, n), without waiting."""
    w, v, _ = stedc.syevd(data)
    return v, w


def main(device: str) -> None:
    torch.manual_seed(0)
    g = torch.randn(8, 48, 48, device=device)
    data = g + g.mT
    q, w = custom_kernel(data)
    print(f"largest entry of AQ - QL: {(data @ q - q * w.unsqueeze(-2)).abs().max():.1e}")


if __name__ == "__main__":
    main("cuda" if torch.cuda.is_available() else "cpu")
