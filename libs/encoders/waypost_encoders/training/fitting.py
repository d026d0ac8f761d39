"""What fine-tuning any encoder takes."""

import numpy as np
import torch
from numpy.typing import NDArray

from waypost_encoders.graph import by_length


def shuffled_batches(lengths: NDArray[np.int64], batch_tokens: int, random: np.random.Generator) -> list[list[int]]:
    """Rows of about one length, in other company each epoch."""
    order = random.permutation(len(lengths))
    batches = by_length(
        np.ceil(lengths[order] * random.uniform(0.93, 1.07, len(order))).astype(int).tolist(), batch_tokens
    )
    return [order[batches[number]].tolist() for number in random.permutation(len(batches))]


def warm_then_falling(
    optimiser: torch.optim.Optimizer, steps: int, warm_up: float
) -> torch.optim.lr_scheduler.LambdaLR:
    rising = warm_up * steps
    return torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / rising, (steps - step) / (steps - rising))
    )


def fastest_precision() -> torch.autocast:
    """Where the CPU has no bfloat16 instructions, emulating them is far slower than 32 bits."""
    features = torch.cpu.get_capabilities()
    return torch.autocast("cpu", enabled=any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16")))
