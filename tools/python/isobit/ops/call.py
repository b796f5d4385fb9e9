"""The one way from tensors to the C API: each allocation and launch is a `Call`'s."""

import ctypes
import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor

from isobit import capi
from isobit.library import InvalidArgument, load
from isobit.ops import eager
from isobit.ops.allocation import allocator
from isobit.ops.devices import cpu_context, gpu_context
from isobit.ops.recording import Memory, address_of

Types = Collection[torch.dtype]
# A number stands for any shape with that many elements, and None for any shape at all.
Shape = tuple[int, ...] | int | None

TYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "u16": torch.uint16,
    "i32": torch.int32,
    "i64": torch.int64,
    "u8": torch.uint8,
    "i8": torch.int8,
    "bool": torch.bool,
    "e4m3": torch.float8_e4m3fn,
    "e8m0": torch.float8_e8m0fnu,
}
DTYPES = {TYPES[name]: code for name, code in capi.DTYPES.items()}
U8 = (torch.uint8,)
HALVES = (torch.float16, torch.bfloat16)
_SMALL_WORKSPACE = 8192


class Call:
    """One call of an operator, on the device of the tensor that it is made with.

    It may be recorded and replayed. So whatever has an effect, or depends on more than the
    arguments' shapes, strides, types and attributes, must go through one of its methods.
    """

    def __init__(self, name: str, tensor: Tensor) -> None:
        self.name = name
        self.device = tensor.device
        # A fake call makes the same checks and outputs, but has no pointers and must not launch.
        self.is_real = not (tensor.is_meta or isinstance(tensor, FakeTensor))
        self._kept: list[Tensor] = []
        self._written: list[tuple[Tensor, Tensor]] = []
        self._structs: dict[int, capi.Struct] = {}
        self._recording = eager.thread.recording
        if self.is_real and not tensor.is_cpu:
            self.ask(torch._C._cuda_getDevice, [])  # Which decides the allocator.

    def ask(self, function: Callable[..., Any], tensors: Sequence[Tensor], *constants: Any) -> Any:
        """function(*tensors, *constants), of arguments only. A replay needs the same answer."""
        answer = function(*tensors, *constants)
        if self._recording:
            self._recording.guard(function, tensors, *constants, gave=answer)
        return answer

    def do(self, function: Callable[..., Any], tensors: Sequence[Memory], *constants: Any) -> Any:
        """Likewise, but a replay does it again. What it gives is kept until the end."""
        made = function(*tensors, *constants)
        self._kept.append(made)
        if self._recording:
            self._recording.step(function, tensors, *constants, gave=made)
        return made

    def check(self, name: str, tensor: Tensor, types: Types | None, shape: Shape = None) -> None:
        if self._recording:
            self._recording.checked(tensor)
        if tensor.device != self.device:
            raise InvalidArgument(f"{name} is on {tensor.device}, but {self.name} on {self.device}")
        if types is not None:
            require_type(name, tensor.dtype, types)
        require_shape(name, tensor, shape)

    def contiguous(self, tensor: Tensor) -> Tensor:
        dense: Tensor = tensor if tensor.is_contiguous() else self.do(Tensor.contiguous, [tensor])
        return dense

    def point_to(self, struct: capi.Struct) -> int:
        """The address of a struct that the launch's own refers to."""
        self._structs[ctypes.addressof(struct)] = struct
        return ctypes.addressof(struct)

    def stand_in(self, tensor: Tensor, written: Tensor) -> Tensor:
        """The call writes `written`, which is `tensor` or a copy for `settle` to bring back."""
        self._written.append((tensor, written))
        return written

    def empty(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        """The allocator keeps it from other work on this stream, and a graph keeps its own."""
        made = torch.empty(shape, dtype=dtype, device=self.device)
        self._kept.append(made)
        if self._recording:
            layout = tuple(made.shape), made.stride(), dtype
            self._recording.step(allocator(self.device), [], *layout, gave=made)
        return made

    def workspace(self, size: int) -> int:
        if size == 0:
            return 0
        if self.device.type == "cpu" and size <= _SMALL_WORKSPACE:
            return address_of(self.do(bytearray, [], size))  # A third of a tensor's cost.
        tensor = self.empty((size,), torch.uint8)
        if self._recording:
            self._recording.is_workspace(tensor)
        return address_of(tensor)

    def launch(self, args: capi.Struct) -> None:
        index = self.device.index
        if self.device.type == "cpu":
            context, stream, slot = cpu_context(self.ask(torch.get_num_threads, [])), None, -1
        else:
            # torch.cuda.current_stream(index).cuda_stream, without building a Stream each time.
            current = torch._C._cuda_getCurrentRawStream
            context, stream = gpu_context(index), current(index)
            slot = self._recording.step(current, [], index, gave=stream) if self._recording else -1
        context.launch(self.name, args, stream)
        if self._recording:
            self._recording.launch(context, self.name, args, self._structs, slot)

    def run_on_host(self, function: str, args: capi.Struct) -> None:
        """Calls a function that takes no context."""
        load().call(function, ctypes.byref(args))
        if self._recording:
            self._recording.launch(load(), function, args, self._structs)

    def settle(self) -> None:
        """After the last launch."""
        if changed := [tensor for tensor, written in self._written if written is tensor]:
            self.do(_count_change, changed)
        for tensor, written in self._written:
            if written is not tensor:
                self.do(Tensor.copy_, [tensor, written])


def _count_change(*tensors: Tensor) -> None:
    torch._C._increment_version(tensors)


def require_type(name: str, dtype: torch.dtype, types: Types) -> None:
    if dtype not in types:
        raise InvalidArgument(f"{name} is {dtype}; it must be {' or '.join(map(str, types))}")


def require_shape(name: str, tensor: Tensor | None, shape: Shape) -> None:
    if tensor is None or shape is None:
        return
    if isinstance(shape, tuple):
        if tensor.shape != shape:
            given = list(tensor.shape)
            raise InvalidArgument(f"{name} has shape {given}; it must be {list(shape)}")
    elif tensor.numel() != shape:
        raise InvalidArgument(f"{name} has {tensor.numel()} elements; it must have {shape}")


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


def ceil_div(a: int, b: int) -> int:
    return (a + b - 1) // b


@functools.lru_cache(maxsize=4096)
def size_query(name: str, *arguments: int) -> int:
    """Sizes do not depend on the device."""
    return load().size(name, *arguments)
