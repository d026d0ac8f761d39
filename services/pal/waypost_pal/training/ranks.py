"""The processes that train together under `torchrun`, and the device of this one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Ranks:
    own: int = 0
    count: int = 1

    @classmethod
    @contextmanager
    def joined(cls) -> Iterator[Self]:
        if int(os.environ.get("WORLD_SIZE", "1")) == 1:
            yield cls()
            return
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo")
        try:
            yield cls(distributed.get_rank(), distributed.get_world_size())
        finally:
            distributed.destroy_process_group()

    @property
    def device(self) -> torch.device:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def agree(self, number: int) -> bool:
        """Whether all ranks hold the same number."""
        extremes = torch.tensor([number, -number], device=self.device)
        if self.count > 1:
            distributed.all_reduce(extremes, distributed.ReduceOp.MAX)
        return bool(extremes.sum() == 0)

    def average(self, tensors: Sequence[Tensor]) -> None:
        """In place, and in one message."""
        if self.count > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.count
            distributed.all_reduce(flat)
            for tensor, mean in zip(tensors, flat.split([each.numel() for each in tensors]), strict=True):  # type: ignore[no-untyped-call]
                tensor.copy_(mean.view_as(tensor))
