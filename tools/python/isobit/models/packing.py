"""Turns the modules that hold matrices into ours, and notes what is to be packed for them."""

import dataclasses
import fnmatch
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from isobit import capi
from isobit.library import InvalidArgument, choose
from isobit.models import matrices
from isobit.models.architectures import ACTIVATIONS
from isobit.models.classes import become, own_tensors, stock_class
from isobit.models.linear import Experts, Linear, Product, Router, TransposedLinear
from isobit.models.matrices import Matrices, Matrix
from isobit.models.packed import Packed, Piece
from isobit.models.sharding import Range, Split

Precision = str | Mapping[str, str] | Iterable[str]


class Precisions:
    """A pattern names a module, a run of its name's parts, or a glob of either. The last wins."""

    def __init__(self, precision: Precision) -> None:
        if isinstance(precision, str):
            precision = {"*": precision}
        elif not isinstance(precision, Mapping):
            precision = dict.fromkeys(precision, "high")
        self.patterns, self.unused = dict(precision), set(precision) - {"*"}
        for value in self.patterns.values():
            choose("precision", value, capi.PRECISIONS)

    def of(self, name: str) -> str:
        found = [each for each in self.patterns if fnmatch.fnmatchcase(f".{name}.", f"*.{each}.*")]
        self.unused.difference_update(found)
        return self.patterns[found[-1]] if found else "standard"


def outputs_of(module: Any) -> int:
    return int(module.nf if isinstance(module, Conv1D) else module.out_features)


def activation_kind(module: nn.Module) -> str | None:
    kind = stock_class(module)
    if kind is nn.GELU:
        return "gelu" if module.approximate == "none" else "gelu_tanh"
    return ACTIVATIONS.get(kind.__name__) if kind else None


def experts_kind(module: Any) -> str | None:
    """The activation of gated experts that follow transformers' interface, if isobit has it."""
    kind, names = stock_class(module), own_tensors(module).keys()
    if kind is None or not {"gate_up_proj", "down_proj"} <= names:
        return None
    if kind.__name__ == "GptOssExperts":
        return "swiglu_oai" if (module.alpha, module.limit) == (1.702, 7.0) else None
    has_default_gate = getattr(kind, "_apply_gate", kind).__name__ == "_default_apply_gate"
    if not (has_default_gate and module.has_gate and module.is_concatenated):
        return None
    function = getattr(module, "act_fn", None)
    is_called = not isinstance(function, nn.Module) or function._forward_hooks
    return None if is_called else activation_kind(function)  # type: ignore[arg-type, unused-ignore]


@dataclasses.dataclass
class Packing:
    """Nothing is packed or freed before `pack`.

    Attributes:
        names: Of every module in the model.
        dtype: The model's.
        originals: By the name of its matrix, each module and the tensors that packing replaces.
    """

    names: dict[nn.Module, str]
    dtype: torch.dtype
    precisions: Precisions
    products: list[Packed] = dataclasses.field(default_factory=list)
    readers: dict[str, Callable[[], Matrix]] = dataclasses.field(default_factory=dict)
    originals: dict[str, tuple[nn.Module, list[str]]] = dataclasses.field(default_factory=dict)

    def _add(self, pieces: Sequence[Piece], precision: str, **splits: Split | None) -> Packed:
        self.products.append(Packed(pieces, precision, **splits))
        return self.products[-1]

    def _result(self, precision: str, result: torch.dtype | None) -> torch.dtype | None:
        return torch.float32 if result and precision == "high" else result

    def _take(self, module: nn.Module, reader: Callable[[], Matrix]) -> str:
        name = f"{self.names[module]}.weight".lstrip(".")
        self.readers[name] = reader
        # The reader has its own copy of whatever a quantized layer loses here.
        module._buffers.pop("packed", None)
        module._modules.clear()
        vars(module).pop("forward", None)
        if (bias := module._buffers.pop("bias", None)) is not None:
            module.bias = nn.Parameter(bias, requires_grad=False)
        self.originals[name] = module, [each for each in own_tensors(module) if each != "bias"]
        return name

    def siblings(
        self,
        modules: Sequence[Any],
        result: torch.dtype | None,
        rows: Sequence[Sequence[Range]] | None = None,
        **splits: Split | None,
    ) -> None:
        """Linear layers that take the same x, with the ranges of outputs that each is to keep."""
        rows = rows or [[(0, outputs_of(each))] for each in modules]
        precisions = [self.precisions.of(self.names[each]) for each in modules]
        if "high" in precisions:
            result = self._result("high", result)
        if (
            len(
                {
                    (p, getattr(m, "bias", None) is None)
                    for p, m in zip(precisions, modules, strict=True)
                }
            )
            > 1
        ):
            for module, own in zip(modules, rows, strict=True):
                self.siblings([module], result, [own], **splits)
            return
        names = [self._take(each, matrices.of_linear(each)) for each in modules]  # type: ignore[arg-type]
        pieces = [Piece(n, each) for n, own in zip(names, rows, strict=True) for each in own]
        packed, start = self._add(pieces, precisions[0], **splits), 0
        for module, own in zip(modules, rows, strict=True):
            stop = start + sum(last - first for first, last in own)
            module.__class__ = TransposedLinear if isinstance(module, Conv1D) else Linear
            self._describe(module, packed, (start, stop), own, result)
            start = stop

    def _describe(
        self, module: Product, packed: Packed, columns: Range, rows: Sequence[Range], result: Any
    ) -> None:
        module.packed, module.columns, module.rows = packed, columns, tuple(rows)
        module.result, module.weight_dtype = result, self.dtype

    def router(self, module: Any) -> None:
        """At high precision always: a choice of experts magnifies any error, and costs little."""
        self.precisions.of(self.names[module])
        rows = 0, len(module.weight)
        name = self._take(module, functools.partial(matrices.dense, module.weight))
        become(module, Router, normalize=bool(getattr(module, "norm_topk_prob", True)))
        self._describe(module, self._add([Piece(name, rows)], "high"), rows, [rows], torch.float32)

    def experts(self, module: Any, inner: torch.dtype | None, group: Any) -> None:
        prefix, sizes = self.names[module], module.down_proj.shape[1:]
        hidden, width = reversed(sizes) if module.is_transposed else sizes
        gate_up, down = f"{prefix}.gate_up_proj", f"{prefix}.down_proj"
        for name in ("gate_up_proj", "down_proj"):
            source = getattr(module, name), module.is_transposed
            self.readers[f"{prefix}.{name}"] = functools.partial(matrices.dense, *source)
            self.originals[f"{prefix}.{name}"] = module, [name]
        split = group and Split.of(group, width)
        rows = [(0, 2 * width)]
        if split:
            rows = (
                [split.mine(), split.mine(width)]
                if module.is_concatenated
                else [split.times(2).mine()]
            )
        precisions = self.precisions.of(gate_up), self.precisions.of(down)
        become(
            module,
            Experts,
            kind=experts_kind(module),
            gate_up=self._add([Piece(gate_up, each) for each in rows], precisions[0]),
            down=self._add([Piece(down, (0, hidden))], precisions[1], inputs=split),
            inner=self._result("high" if "high" in precisions else "standard", inner),
            result=inner and torch.float32,
        )

    def _read(self, name: str) -> Matrix:
        return self.readers[name]()

    def pack(self, given: Matrices | None, device: torch.device) -> None:
        if self.precisions.unused:
            pattern = min(self.precisions.unused)
            raise InvalidArgument(f"precision names {pattern!r}, which matches no linear layer")
        # The widest first, while there is most room for its source.
        for packed in sorted(self.products, key=lambda each: -each.width):
            try:
                packed.load(given or self._read, device)
            except InvalidArgument as error:
                raise InvalidArgument(f"{packed.pieces[0].name}: {error}") from error

    def free_originals(self) -> None:
        for module, names in self.originals.values():
            for name in names:
                module._parameters.pop(name, None)
                module._buffers.pop(name, None)
            for name in ("quant_state", "_stored", "_rebuilt", "_packed_from", "state"):
                vars(module).pop(name, None)
