"""How a product is shared among processes, and the collectives. None of them adds floats."""

import dataclasses
import itertools
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn.functional import pad

from isobit.library import InvalidArgument

CHUNK = 128
Range = tuple[int, int]


@dataclasses.dataclass(frozen=True)
class Split:
    """A dimension cut into one range for each process of a group."""

    group: Any
    rank: int
    borders: tuple[int, ...]

    @staticmethod
    def of(group: Any, size: int, units: tuple[int, ...] = (CHUNK, 8, 1)) -> "Split":
        """As even as can be, on the first of `units` that leaves nobody without a share."""
        ranks = dist.get_world_size(group)
        unit = next((each for each in units if size > each * (ranks - 1)), None)
        if unit is None:
            raise InvalidArgument(f"a dimension of {size} cannot be shared by {ranks} processes")
        count = -(-size // unit)
        borders = (min(size, unit * (rank * count // ranks)) for rank in range(ranks + 1))
        return Split(group, dist.get_rank(group), tuple(borders))

    def __deepcopy__(self, memo: object) -> "Split":
        return self

    @property
    def widths(self) -> list[int]:
        return [stop - start for start, stop in itertools.pairwise(self.borders)]

    def times(self, factor: int) -> "Split":
        return Split(self.group, self.rank, tuple(factor * each for each in self.borders))

    def mine(self, offset: int = 0) -> Range:
        start, stop = self.borders[self.rank : self.rank + 2]
        return offset + start, offset + stop

    def stack(self, part: Tensor, width: int) -> Tensor:
        """Everyone's, with zeros to fill the last dimension to `width`."""
        part = pad(part, (0, width - part.shape[-1])).contiguous()
        parts = part.new_empty((len(self.borders) - 1, *part.shape))
        dist.all_gather(list(parts), part, self.group)
        return parts

    def gather(self, part: Tensor) -> Tensor:
        """The whole of a last dimension that is split so."""
        parts = zip(self.stack(part, max(self.widths)), self.widths, strict=True)
        return torch.cat([each[..., :width] for each, width in parts], -1)

    def sum(self, integers: Tensor) -> Tensor:
        dist.all_reduce(integers, dist.ReduceOp.SUM, self.group)
        return integers

    def largest(self, integers: Tensor) -> Tensor:
        integers = integers.clone()
        dist.all_reduce(integers, dist.ReduceOp.MAX, self.group)
        return integers
