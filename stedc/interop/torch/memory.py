"""Device memory that torch's allocator holds. Importing this lets kernels be loaded into it."""

import torch

from stedc.kernels.launch import runtime  # names the extra if CuPy is missing

runtime.cache_releasers.append(torch.cuda.empty_cache)


def out_of_memory(error: MemoryError) -> Exception:
    """The error that a user of torch is prepared for."""
    return torch.OutOfMemoryError(str(error))
