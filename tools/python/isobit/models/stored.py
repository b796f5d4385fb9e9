"""A model's tensor that is still in its checkpoint, perhaps in several parts."""

import dataclasses
import functools
import types
from collections.abc import Callable
from typing import Any, Unpack

import torch
from torch import Tensor

from isobit.library import Error
from isobit.linear_weight import LinearWeight, Options, pack_each
from isobit.models.checkpoint import Checkpoint, dtype_of
from isobit.models.coded import Coded, Kind, can_join, coded_matrices, joined
from isobit.models.matrices import Matrix


@dataclasses.dataclass(frozen=True)
class Part:
    """One named tensor of a checkpoint's plain model."""

    name: str
    shape: tuple[int, ...]
    dtype: torch.dtype
    plain: Callable[[], Tensor]
    coded: Callable[[], list[Coded]] = list
    transposed: bool = False  # Whether its coded matrices are transposes of the plain ones.

    @staticmethod
    def listed(checkpoint: Checkpoint, name: str) -> "Part":
        entry = checkpoint.tensors[name]
        plain = functools.partial(checkpoint.plain, name)
        coded = functools.partial(coded_matrices, checkpoint, name)
        transposed = entry.get("transposed", False)
        return Part(name, tuple(entry["shape"]), dtype_of(entry), plain, coded, transposed)

    @staticmethod
    def held(name: str, tensor: Tensor) -> "Part":
        return Part(name, tuple(tensor.shape), tensor.dtype, tensor.detach)


@dataclasses.dataclass(frozen=True)
class Stored:
    """The parts of a row are joined along their outputs. If `stacked`, each row is an expert."""

    rows: list[list[Part]]
    stacked: bool = False

    def __post_init__(self) -> None:
        first = self.rows[0]
        for row in self.rows:
            for part, like in zip(row, first, strict=True):
                if part.shape != like.shape or part.shape[1:] != first[0].shape[1:]:
                    raise Error(f"{part.name} has shape {list(part.shape)}, unlike its neighbours")

    @property
    def shape(self) -> tuple[int, ...]:
        """As the plain model holds it."""
        row = self.rows[0]
        shape = (sum(p.shape[0] for p in row), *row[0].shape[1:]) if row[1:] else row[0].shape
        return (len(self.rows), *shape) if self.stacked else shape

    def plain(self, dtype: torch.dtype | None = None) -> Tensor:
        if not self.stacked:
            return self._plain_row(0, dtype)
        return torch.stack([self._plain_row(row, dtype) for row in range(len(self.rows))])

    def kind(self, transposed: bool) -> Kind:
        """Of what `matrix` packs."""
        grid = self._coded(transposed)
        return grid[0][0].kind if grid else Kind("dense")

    def matrix(self, dtype: torch.dtype, transposed: bool) -> Matrix:
        return types.SimpleNamespace(pack=functools.partial(self._pack, dtype, transposed))

    def _pack(
        self, dtype: torch.dtype, transposed: bool, device: torch.device, **options: Unpack[Options]
    ) -> LinearWeight:
        """Its codes if `linear` takes them, or else its values in `dtype`.

        `transposed` says that the plain model holds the inputs before the outputs.
        """
        *leading, outputs, inputs = self.shape
        shape = (inputs, outputs) if transposed else (outputs, inputs)
        experts = leading[0] if leading else 0
        if grid := self._coded(transposed):
            kind = grid[0][0].kind
            layout = kind.format, shape, kind.block_size, experts, kind.reordered
            return pack_each(*layout, device, lambda e: joined(grid[e], device), options)

        whole = None if self.stacked else self.plain(dtype)

        def dense(expert: int) -> dict[str, Any]:
            if whole is None:
                matrix = self._plain_row(expert, dtype).to(device)
            else:
                matrix = (whole[expert] if experts else whole).to(device)
            return dict(codes=matrix.T if transposed else matrix, scales=None)

        return pack_each("dense", shape, 0, experts, False, device, dense, options)

    def _plain_row(self, row: int, dtype: torch.dtype | None) -> Tensor:
        pieces = [part.plain().to(dtype or part.dtype) for part in self.rows[row]]
        return torch.cat(pieces) if pieces[1:] else pieces[0]

    def _coded(self, transposed: bool) -> list[list[Coded]]:
        """For each expert, the matrices to join. Empty unless all are of one kind."""
        if any(part.transposed != transposed for row in self.rows for part in row):
            return []
        grid: list[list[Coded]] = []
        for row in self.rows:
            found = [part.coded() for part in row]
            if not all(found):
                return []
            grid += map(list, zip(*found, strict=True))
        kind = grid[0][0].kind
        alike = all(row[0].kind == kind and can_join(row) for row in grid)
        return grid if alike and not (len(self.shape) > 2 and kind.reordered) else []
