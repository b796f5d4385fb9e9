"""Moves the rows of a recurrent-state cache. docs/operators/state.md defines a step."""

import array
import ctypes
import functools
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from isobit import capi
from isobit.library import InvalidArgument, load
from isobit.ops.binding import run
from isobit.ops.call import U8, Call, size_query
from isobit.ops.recording import address_of
from isobit.ops.registry import operator


def new_state_plan(capacity: int, device: torch.device | str | None = None) -> Tensor:
    """A buffer for `state_plan` to fill, with steps of up to `capacity` entries."""
    return torch.zeros(size_query("state_plan_bytes", capacity), dtype=torch.uint8, device=device)


@operator(mutates=["plan", "faults"])
def state_plan(
    plan: Tensor,
    source: Tensor,
    rows: int,
    gathered_count: int = 0,
    head: int = 0,
    destination: Tensor | None = None,
    zero_row: Tensor | None = None,
    reset: Tensor | None = None,
    pad: int | None = None,
    faults: Tensor | None = None,
) -> None:
    """Plans one step, for a cache of `rows` rows. Row `zero_row` becomes zeros, and then at once:

        gathered[i] = states[source[i]]                for i < gathered_count
        states[destination[i]] = states[source[i]]     for the other entries

    Args:
        plan: From `new_state_plan`.
        source: int32 [count].
        destination: int32 [count]. The default is head + i.
        zero_row: One int32; -1 for none.
        reset: bool [count]. Such an entry gets zeros in place of its source.
        pad: An entry with this source or destination is skipped.
        faults: uint8 [8]. A bad index leaves the plan empty and sets one of them: see
            capi.STATE_FAULTS. If it is not given, a bad index on the CPU is an error.
    """
    given: dict[str, object] = dict(source=source, destination=destination, head=head, rows=rows)
    given.update(gathered_count=gathered_count, zero_row=zero_row, reset=reset)
    given.update(has_pad=pad is not None, pad=pad, plan=plan, faults=faults)
    on_host = "state_plan_write" if source.is_cpu and faults is None else ""
    run(Call("state_plan", source), given, on_host=on_host)


def _has_plain_rows(tensor: Tensor) -> bool:
    """Whether each row is contiguous, and none overlaps another."""
    if tensor.is_contiguous():
        return True
    return bool(tensor[0].is_contiguous() and tensor.stride(0) >= math.prod(tensor.shape[1:]))


def _check_layers(call: Call, states: Sequence[Tensor], gathered: Sequence[Tensor]) -> None:
    if gathered and len(gathered) != len(states):
        raise InvalidArgument(f"gathered has {len(gathered)} layers, but states {len(states)}")
    for i, layer in enumerate(states):
        call.check(f"states[{i}]", layer, None)
        if layer.dim() == 0:
            raise InvalidArgument(f"states[{i}] has shape []; it must be [rows, ...]")
        if gathered:
            shape = (*(gathered[i].shape[:1] or [1]), *layer.shape[1:])
            call.check(f"gathered[{i}]", gathered[i], (layer.dtype,), shape)


def _describe(states: Sequence[Tensor], gathered: Sequence[Tensor]) -> ctypes.Array[capi.Struct]:
    def stride(tensor: Tensor) -> int:
        return 0 if tensor.is_contiguous() else int(tensor.stride(0) * tensor.element_size())

    layers: ctypes.Array[capi.Struct] = (capi.state_layer * len(states))()
    for i, layer in enumerate(states):
        layers[i] = capi.state_layer(
            states=layer.data_ptr(),
            rows=len(layer),
            row_bytes=math.prod(layer.shape[1:]) * layer.element_size(),
            row_stride=stride(layer),
        )
        if gathered:
            layers[i].gathered = gathered[i].data_ptr()
            layers[i].gathered_rows = len(gathered[i])
            layers[i].gathered_stride = stride(gathered[i])
    return layers


def state_table(states: Sequence[Tensor], gathered: Sequence[Tensor] = ()) -> Tensor:
    """Lets `state_gather` move all of these layers in one launch. Make it once: it uploads."""
    if not states:
        raise InvalidArgument("states is empty")
    _check_layers(Call("state_table", states[0]), states, gathered)
    if not all(map(_has_plain_rows, [*states, *gathered])):
        raise InvalidArgument("a table needs contiguous rows, in all of states and gathered")
    layers = _describe(states, gathered)
    size = size_query("state_table_bytes", len(layers))
    table = torch.empty(size, dtype=torch.uint8, device="cpu")
    load().call("state_table_write", layers, len(layers), table.data_ptr(), size)
    table = table.to(states[0].device)
    vars(table)["isobit_layers"] = _addresses(*states, *gathered), _geometry(layers)
    return table


def _addresses(*layers: Tensor) -> list[int]:
    return list(map(Tensor.data_ptr, layers))


def _geometry(layers: ctypes.Array[capi.Struct]) -> bytes:
    sizes = [name for name, kind in capi.state_layer._fields_ if kind is ctypes.c_int64]
    return array.array("q", [getattr(layer, name) for layer in layers for name in sizes]).tobytes()


def _is_table_of(geometry: bytes, table: Tensor, *layers: Tensor) -> bool:
    return getattr(table, "isobit_layers", None) == (_addresses(*layers), geometry)


def _require_no_fault(faults: bytearray) -> None:
    if any(faults):
        raise InvalidArgument(
            "plan is blank or cut short, or needs more rows than states or gathered has"
        )


@operator(mutates=["states", "gathered", "faults"])
def state_gather(
    plan: Tensor,
    states: list[Tensor],
    gathered: list[Tensor],
    table: Tensor | None = None,
    faults: Tensor | None = None,
) -> None:
    """Carries out a step's plan in every layer.

    Args:
        states: Each layer's [rows, ...], of any type. No two rows may overlap.
        gathered: Each layer's [at least gathered_count, ...], or [] for the in-place form.
        table: From `state_table`. Without the table of these very tensors, each layer is a launch.
        faults: uint8 [8]. A plan that does not fit moves nothing, and sets one of them. If it is
            not given, that is an error on the CPU.
    """
    call = Call("state_gather", plan)
    _check_layers(call, states, gathered)
    call.check("plan", plan, U8)
    for name, tensor, shape in ("table", table, None), ("faults", faults, (capi.FAULT_BYTES,)):
        if tensor is not None:
            call.check(name, tensor, U8, shape)
    if not call.is_real:
        return
    if plan.numel() < size_query("state_plan_bytes", 0):
        raise InvalidArgument(f"plan has {plan.numel()} bytes; make it with new_state_plan")

    def writable(tensor: Tensor) -> Tensor:
        return call.stand_in(tensor, tensor if _has_plain_rows(tensor) else call.contiguous(tensor))

    layers = _describe([*map(writable, states)], [*map(writable, gathered)])
    fields = {"plan": call.contiguous(plan).data_ptr(), "plan_bytes": plan.numel()}
    fields["in_place"] = not gathered
    if faults is not None:
        fields["faults"] = call.stand_in(faults, call.contiguous(faults)).data_ptr()
    elif plan.is_cpu:
        own_faults = call.do(bytearray, [], capi.FAULT_BYTES)
        fields["faults"] = address_of(own_faults)
    # A table holds addresses, and torch.compile may have passed copies of its tensors.
    is_table_of = functools.partial(_is_table_of, _geometry(layers))
    if table is not None and call.ask(is_table_of, [table, *states, *gathered]):
        call.launch(capi.state_gather_args(table=call.contiguous(table).data_ptr(), **fields))
    else:
        for layer in layers:
            call.launch(capi.state_gather_args(layer=call.point_to(layer), **fields))
    call.settle()
    if faults is None and plan.is_cpu:
        call.do(_require_no_fault, [own_faults])
