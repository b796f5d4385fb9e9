"""Turns a listed matrix's tensors into what `linear` packs, where it takes their format."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from isobit.models.checkpoint import Checkpoint, Json
from isobit.models.quantized import INVERSE_OF_127
from isobit.ops.call import ceil_div

_QUARTER = 32  # The 4-bit formats' groups are multiples of this.


@dataclasses.dataclass(frozen=True)
class Kind:
    """Matrices of one kind can be joined, or be experts of one weight."""

    format: str  # One of linear's.
    block_size: int = 0
    gptq_format: str = "v1"
    reordered: bool = False


@dataclasses.dataclass(frozen=True)
class Coded:
    checkpoint: Checkpoint
    listed: Json
    shape: tuple[int, int]
    kind: Kind

    def load(self) -> dict[str, Tensor]:
        """Arguments of linear_pack, with float32 scales for each output."""
        format, read = self.kind.format, self._read
        if format in ("nf4", "fp4"):
            return dict(codes=self._bytes(math.prod(self.shape) // 2), scales=self._absmax())
        if format == "mxfp4":
            codes = read("codes").view(self.shape[0], -1, 16)
            return dict(codes=codes, scales=read("scales"))
        tensors = {"g_idx": read("g_idx")} if self.kind.reordered else {}
        if "zeros" in self.listed["tensors"]:
            tensors["zeros"] = read("zeros")
        if format == "gptq":
            return tensors | dict(codes=read("codes"), scales=read("scales").float())
        codes = read("codes")
        if self.listed["format"] == "packed-int8":  # Bytes with an offset of 128.
            codes = codes.view(torch.int8).bitwise_xor_(-128)[:, : self.shape[1]]
        return tensors | dict(codes=codes, scales=self._scales_by_row())

    def _read(self, role: str) -> Tensor:
        return self.checkpoint.read(self.listed["tensors"][role])

    def _bytes(self, count: int) -> Tensor:
        return self.checkpoint.read(
            self.listed["tensors"]["codes"] | dict(type="U8", shape=[count])
        )

    def _absmax(self) -> Tensor:
        absmax = self._read("scales").flatten()
        if "nested_block_size" not in self.listed:
            return absmax
        outer = torch.arange(len(absmax), device="cpu") // self.listed["nested_block_size"]
        inner = self._read("nested_table").flatten()[absmax.long()]
        absmax = inner * self._read("nested_scales").flatten()[outer]
        return absmax.add_(self.listed["nested_offset"])

    def _scales_by_row(self) -> Tensor:
        scales, outputs, rows = self._read("scales"), self.shape[0], self.listed["block"][0]
        if scales.dtype == torch.uint8:
            scales = scales.view(torch.float8_e8m0fnu)
        scales = scales.float().reshape(ceil_div(outputs, rows), -1)
        if self.listed["format"] == "llm-int8":
            scales = scales * INVERSE_OF_127
        return scales[torch.arange(outputs, device="cpu") // rows]


def _groups(checkpoint: Checkpoint, listed: Json, inputs: int) -> tuple[int, bool] | None:
    """The group size, and whether there is act-order. None if groups differ in size."""
    size, reordered = listed["block"][1], False
    if place := listed["tensors"].get("g_idx"):
        g_idx = checkpoint.read(place)
        size = size or max(int((g_idx == 0).sum()), 1)
        in_order = torch.arange(inputs, dtype=g_idx.dtype, device="cpu") // size
        if not torch.equal(g_idx.sort().values, in_order):
            return None
        reordered = not torch.equal(g_idx, in_order)
    return -1 if size >= inputs else size, reordered


def _kind_of(checkpoint: Checkpoint, listed: Json, inputs: int) -> Kind | None:
    format, (rows, columns), tensors = listed["format"], listed["block"], listed["tensors"]
    if format in ("nf4", "fp4", "mxfp4"):
        return Kind(format, columns) if inputs % columns == 0 else None
    if (groups := _groups(checkpoint, listed, inputs)) is None:
        return None
    size, reordered = groups
    zeros = tensors["zeros"]["type"] if "zeros" in tensors else None
    if format in ("fp8-e4m3", "int8", "llm-int8", "packed-int8") and not (zeros or reordered):
        return Kind("fp8" if format == "fp8-e4m3" else "int8", size)
    if format == "packed-int4" and (not zeros or (zeros, rows) == ("I32", 1)):
        return Kind("int4_asymmetric" if zeros else "int4", size, reordered=reordered)
    if format.startswith(("gptq", "awq")) and listed["bits"] == 4:
        all_used = tensors["scales"]["shape"][0] == (1 if size == -1 else ceil_div(inputs, size))
        if all_used and (size == -1 or size % _QUARTER == 0):
            return Kind("gptq", size, format.removeprefix("gptq-").replace("-", "_"), reordered)
    return None


def _of_expert(place: Json, expert: int) -> Json:
    size = place["bytes"] // place["shape"][0]
    return place | dict(offset=place["offset"] + expert * size, shape=place["shape"][1:])


def coded_matrices(checkpoint: Checkpoint, name: str) -> list[Coded]:
    """One, or one for each expert. None of them if the tensor can only be dense."""
    entry = checkpoint.tensors[name]
    matrices = entry.get("matrices")
    if not matrices or len(entry["shape"]) < 2 or 0 in entry["shape"]:
        return []
    *experts, outputs, inputs = entry["shape"]
    if entry["transposed"]:
        outputs, inputs = inputs, outputs
    if entry["format"] == "mxfp4" and len(matrices[0]["tensors"]["scales"]["shape"]) == 3:
        places = matrices[0]["tensors"].items()
        matrices = [
            matrices[0] | {"tensors": {role: _of_expert(each, e) for role, each in places}}
            for e in range(experts[0])
        ]
    if len(matrices) != math.prod(experts):
        return []
    found = []
    for listed in matrices:
        if (kind := _kind_of(checkpoint, listed, inputs)) is None:
            return []
        found.append(Coded(checkpoint, listed, (outputs, inputs), kind))
    return found


def can_join(parts: Sequence[Coded]) -> bool:
    """Zero points come eight outputs to a word, and act-order belongs to one matrix."""
    kind = parts[0].kind
    in_words = kind.format != "int4_asymmetric" or all(p.shape[0] % 8 == 0 for p in parts[:-1])
    alike = all(part.kind == kind for part in parts)
    return len(parts) == 1 or (alike and in_words and not kind.reordered)


def joined(parts: Sequence[Coded], device: torch.device) -> dict[str, Any]:
    """linear_pack's arguments for one matrix with the outputs of all."""
    kind, loaded = parts[0].kind, [part.load() for part in parts]
    source: dict[str, Any] = {"gptq_format": kind.gptq_format}
    for role in loaded[0]:
        pieces = [each[role].to(device) for each in loaded]
        source[role] = torch.cat(pieces, int(kind.format == "gptq")) if pieces[1:] else pieces[0]
    return source
