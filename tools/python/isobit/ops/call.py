"""The one way from tensors to the C API: every pointer comes from a `Call`, which checks it."""

import functools
from collections.abc import Collection, Sequence

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor

from isobit import capi
from isobit.library import InvalidArgument, load
from isobit.ops.devices import cpu_context, gpu_context

Types = Collection[torch.dtype]
# A number stands for any shape with that many elements, and None for any shape at all.
Shape = tuple[int, ...] | int | None

F32, I32, I64, U8 = (torch.float32,), (torch.int32,), (torch.int64,), (torch.uint8,)
FLAGS = (torch.bool, torch.uint8)
HALVES = (torch.float16, torch.bfloat16)
FLOATS = (*F32, *HALVES)
DTYPES = {
    torch.float32: capi.DTYPES["f32"],
    torch.float16: capi.DTYPES["f16"],
    torch.bfloat16: capi.DTYPES["bf16"],
    torch.uint16: capi.DTYPES["u16"],
    torch.int32: capi.DTYPES["i32"],
    torch.int64: capi.DTYPES["i64"],
}


class Call:
    """One call of an operator, on the device of the tensor that it is made with."""

    __slots__ = ("_kept", "_written", "device", "is_real", "name")

    def __init__(self, name: str, tensor: Tensor) -> None:
        self.name = name
        self.device = tensor.device
        # A fake call makes the same checks and outputs, but has no pointers and must not launch.
        self.is_real = not (tensor.is_meta or isinstance(tensor, FakeTensor))
        self._kept: list[Tensor] = []
        self._written: list[tuple[Tensor, Tensor]] = []

    def check(self, name: str, tensor: Tensor, types: Types | None, shape: Shape = None) -> None:
        if tensor.device != self.device:
            raise InvalidArgument(f"{name} is on {tensor.device}, but {self.name} on {self.device}")
        if types is not None and tensor.dtype not in types:
            raise InvalidArgument(f"{name} is {tensor.dtype}; it must be {_either(types)}")
        if isinstance(shape, tuple):
            if tensor.shape != shape:
                given = list(tensor.shape)
                raise InvalidArgument(f"{name} has shape {given}; it must be {list(shape)}")
        elif shape is not None and tensor.numel() != shape:
            raise InvalidArgument(f"{name} has {tensor.numel()} elements; it must have {shape}")

    def read(
        self, name: str, tensor: Tensor | None, types: Types | None, shape: Shape = None
    ) -> int:
        """The address of an input's elements, in order. None is the null pointer."""
        if tensor is None:
            return 0
        self.check(name, tensor, types, shape)
        if not self.is_real:
            return 0
        if not tensor.is_contiguous():
            tensor = self.keep(tensor.contiguous())
        return int(tensor.data_ptr())

    def keep(self, tensor: Tensor) -> Tensor:
        """Keeps a temporary alive until the launch."""
        self._kept.append(tensor)
        return tensor

    def update(self, name: str, tensor: Tensor | None, types: Types, shape: Shape = None) -> int:
        """As `read`, for a tensor that the call changes."""
        if tensor is None:
            return 0
        self.check(name, tensor, types, shape)
        return int(self.stand_in(tensor, tensor.contiguous()).data_ptr()) if self.is_real else 0

    def stand_in(self, tensor: Tensor, written: Tensor) -> Tensor:
        """The call writes `written`, which is `tensor` or a copy for `settle` to bring back."""
        self._written.append((tensor, written))
        return written

    def faults(self, faults: Tensor | None) -> int:
        return self.update("faults", faults, U8, (capi.FAULT_BYTES,))

    def empty(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device)

    def workspace(self, size: int) -> int:
        """The allocator keeps it from other work on this stream, and a graph keeps its own."""
        return int(self.keep(self.empty((size,), torch.uint8)).data_ptr())

    def launch(self, args: capi.Struct) -> None:
        index: int | None = self.device.index  # A CPU tensor has none.
        if index is None:
            cpu_context(torch.get_num_threads()).launch(self.name, args)
        else:
            # torch.cuda.current_stream(index).cuda_stream, without building a Stream each time.
            gpu_context(index).launch(self.name, args, torch._C._cuda_getCurrentRawStream(index))

    def finish(self, args: capi.Struct) -> None:
        self.launch(args)
        self.settle()

    def settle(self) -> None:
        """After the last launch."""
        for tensor, written in self._written:
            if written is tensor:
                torch.autograd.graph.increment_version(tensor)
            else:
                tensor.copy_(written)


def _either(types: Types) -> str:
    return " or ".join(map(str, types))


def float_code(name: str, dtype: torch.dtype) -> int:
    if dtype not in FLOATS:
        raise InvalidArgument(f"{name} is {dtype}; it must be {_either(FLOATS)}")
    return DTYPES[dtype]


def sizes(name: str, tensor: Tensor, *dimensions: str) -> torch.Size:
    """The shape, which must have these dimensions. A first one of "..." is any number of them."""
    rank, wanted = tensor.dim(), len(dimensions)
    if rank < wanted - 1 if dimensions[0] == "..." else rank != wanted:
        given = list(tensor.shape)
        raise InvalidArgument(f"{name} has shape {given}; it must be [{', '.join(dimensions)}]")
    return tensor.shape


def in_range(name: str, value: int, low: int, high: int) -> int:
    if not low <= value <= high:
        raise InvalidArgument(f"{name} is {value}; it must be from {low} to {high}")
    return value


def int32(name: str, value: int) -> int:
    """ctypes would keep the low bits of a larger one."""
    return in_range(name, value, -(2**31), 2**31 - 1)


def ceil_div(a: int, b: int) -> int:
    return (a + b - 1) // b


@functools.lru_cache(maxsize=4096)
def size_query(name: str, *arguments: int) -> int:
    """Sizes do not depend on the device."""
    return load().size(name, *arguments)
