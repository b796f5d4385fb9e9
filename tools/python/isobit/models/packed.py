"""The packed weight of one product, which may stand for rows of several matrices."""

import dataclasses
import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

from isobit.library import InvalidArgument
from isobit.linear_weight import LinearWeight, Options, packed_size
from isobit.models.classes import Converted
from isobit.models.matrices import Matrices, Matrix, dense
from isobit.models.originals import Changes, Original
from isobit.models.sharding import CHUNK, Range, Split
from isobit.ops.linear import Layout

# From hip/ops/linear/layout.h.
_HEADER_BYTES = 128
_TILE_OUTPUTS = 64

# So that a compiled model can pack. Marking it imports the compiler, which `import isobit` avoids.
torch.compiler.assume_constant_result(packed_size)  # type: ignore[no-untyped-call, unused-ignore]


def _sections(weight: LinearWeight) -> tuple[Tensor, Tensor, Tensor]:
    """What all outputs share, and then each matrix's steps and its records."""
    *_, experts, reordered = weight.layout
    matrices, tiles = max(experts, 1), -(-weight.outputs // _TILE_OUTPUTS)
    shared = _HEADER_BYTES + reordered * 4 * CHUNK * -(-weight.inputs // CHUNK)
    end = shared + 4 * _TILE_OUTPUTS * tiles * matrices
    data = weight.data
    return data[:shared], data[shared:end].view(matrices, -1), data[end:].view(matrices, -1)


def _can_follow(first: LinearWeight, second: LinearWeight) -> bool:
    is_alike = first.layout[0] == second.layout[0] and first.layout[2:] == second.layout[2:]
    if not is_alike or first.outputs % _TILE_OUTPUTS:
        return False
    return bool(torch.equal(_sections(first)[0], _sections(second)[0]))


def join(weights: Sequence[LinearWeight]) -> list[LinearWeight]:
    """One weight with the outputs of all in turn, or the same weights if their forms differ."""
    if len(weights) == 1 or not all(itertools.starmap(_can_follow, itertools.pairwise(weights))):
        return list(weights)
    shared, steps, records = zip(*map(_sections, weights), strict=True)
    data = torch.cat([shared[0], torch.cat(steps, 1).flatten(), torch.cat(records, 1).flatten()])
    format, _, *rest = weights[0].layout
    layout: Layout = format, sum(each.outputs for each in weights), *rest  # type: ignore[assignment]
    return [LinearWeight(data, layout)]


@dataclasses.dataclass(frozen=True)
class Piece:
    """Some outputs of the matrix that has this name: see `matrices.Matrices`."""

    name: str
    rows: Range


class Packed(Converted):
    """Its outputs are those of `pieces` in turn. `operators.linear` multiplies by it.

    Modules that are fused, such as q_proj, k_proj and v_proj, have the same one as a child.

    Attributes:
        inputs: How x is split among processes, if it is.
        outputs: If y is split among processes and then gathered, how.
        sums: Whether each process has a shard of K. If not, a split x is gathered.
        originals: By the pieces' names.
        is_trainable: Whether the originals are still parameters, which it follows.
    """

    def __init__(
        self,
        pieces: Sequence[Piece],
        precision: str,
        inputs: Split | None = None,
        outputs: Split | None = None,
    ) -> None:
        super().__init__()
        self.pieces, self.precision = tuple(pieces), precision
        self.inputs, self.outputs, self.sums = inputs, outputs, False
        self.layouts: list[Layout] = []
        self.takes_rounded = False
        self.originals: dict[str, Original] = {}
        self.is_trainable, self.changes, self.model_dtype = False, Changes(), torch.float32

    @property
    def is_sharded(self) -> bool:
        return self.inputs is not None or self.outputs is not None

    @property
    def device(self) -> torch.device:
        return self.weights()[0].data.device

    @property
    def width(self) -> int:
        return sum(piece.rows[1] - piece.rows[0] for piece in self.pieces)

    def weights(self) -> list[LinearWeight]:
        """One, unless the pieces could not be joined."""
        held = zip(self._buffers.values(), self.layouts, strict=True)
        return [LinearWeight(data, layout) for data, layout in held]  # type: ignore[arg-type, unused-ignore]

    def load(self, matrices: Matrices, device: torch.device) -> None:
        """Packs the pieces. After the first time the bytes stay where they are, for graphs."""
        if self.inputs is not None and not self.layouts:
            self._choose_sharding(self.inputs, matrices, device)
        parts = []
        for name, pieces in itertools.groupby(self.pieces, lambda piece: piece.name):
            matrix = matrices(name)
            parts += [matrix.pack(device, **self._options(piece)) for piece in pieces]
        self._hold(join(parts))

    def _options(self, piece: Piece) -> Options:
        rows = piece.rows if self.outputs is None else self.outputs.mine()
        options: Options = {"precision": self.precision, "n_range": rows}
        if self.inputs is not None and self.sums:
            options.update({"k_range": self.inputs.mine(), "largest_steps": self.inputs.largest})
        return options

    def columns(self) -> list[Range]:
        """Where each piece's outputs lie."""
        widths = [stop - start for start, stop in (piece.rows for piece in self.pieces)]
        return [(sum(widths[:index]), sum(widths[: index + 1])) for index in range(len(widths))]

    def sections(self, index: int) -> tuple[Tensor, ...]:
        """Views of one piece's bytes, in the form that they would have alone."""
        weights = self.weights()
        if len(weights) == len(self.pieces):
            return _sections(weights[index])
        first, end = (-(-each // _TILE_OUTPUTS) for each in self.columns()[index])
        tiles = -(-self.width // _TILE_OUTPUTS)
        shared, *own = _sections(weights[0])
        return shared, *(each.unflatten(1, (tiles, -1))[:, first:end].flatten(1) for each in own)

    def replace(self, name: str, matrix: Matrix) -> None:
        """Packs one matrix again in place. It must have the same format."""
        weights = self.weights()
        for index, piece in enumerate(self.pieces):
            if piece.name != name:
                continue
            if len(weights) == len(self.pieces):
                matrix.pack(self.device, **self._options(piece) | {"out": weights[index]})  # type: ignore[arg-type, unused-ignore]
                continue
            new = _sections(matrix.pack(self.device, **self._options(piece)))
            for old, values in zip(self.sections(index), new, strict=True):
                old.copy_(values)

    def refresh(self) -> list[Tensor]:
        """Gives the parameters that it follows, outputs first, and packs any that changed."""
        if not self.is_trainable:
            return []
        kept = [each.parameter() for each in self.originals.values()]
        is_compiled = torch.compiler.is_compiling()  # Then Python will not be there to look.
        if is_compiled or self.changes.differ(kept):
            for name, parameter in zip(self.originals, kept, strict=True):
                self.replace(name, dense(parameter))
            if not is_compiled:
                self.changes.note(kept)
        return kept

    def _choose_sharding(self, inputs: Split, matrices: Matrices, device: torch.device) -> None:
        """Shards of K must end on chunks and blocks, in the order that the inputs come in."""
        sample = matrices(self.pieces[0].name).pack(device, n_range=(0, min(self.width, 8)))
        _, _, _, block, _, _, reordered = sample.layout
        fit = (at % CHUNK == 0 and at % max(block, 1) == 0 for at in inputs.borders[:-1])
        self.sums = all(fit) and not reordered
        self.outputs = None if self.sums else Split.of(inputs.group, self.width)

    def _hold(self, weights: list[LinearWeight]) -> None:
        layouts = [each.layout for each in weights]
        if not self.layouts:
            for index, weight in enumerate(weights):
                self.register_buffer(f"data_{index}", weight.data, persistent=False)
            self.layouts = layouts
            self.takes_rounded = self.inputs is None and not any(any(e[5:]) for e in layouts)
        elif layouts != self.layouts:
            name = self.pieces[0].name
            raise InvalidArgument(f"{name} was packed as {self.layouts}, but is now {layouts}")
        else:
            for old, new in zip(self.weights(), weights, strict=True):
                old.data.copy_(new.data)

    def extra_repr(self) -> str:
        formats = sorted({layout[0] for layout in self.layouts})
        return f"{' and '.join(formats)}, {self.precision} precision"
