"""Makes a torch operator from a description alone: its schema, kernel, fake and docstring."""

import ast
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from isobit import descriptions
from isobit.descriptions import Description, Field, Role, Storage
from isobit.ops import binding, registry
from isobit.ops.call import Call
from isobit.ops.expressions import shape_of

_TENSORS = (Role.INPUT, Role.UPDATED)
_TYPES = {Role.FLAG: bool, Role.CHOICE: str, Role.DTYPE: torch.dtype}
_REQUIRED = inspect.Parameter.empty

Parameters = list[tuple[str, Field, Any]]  # Each one's name, field and default.


def _by_name(call: Description) -> dict[str, Field]:
    """A field goes by its own name, unless another has it too: then as in "weight_format"."""
    leaves = [field.leaf for field in call.fields.values()]
    return {
        field.leaf if leaves.count(field.leaf) == 1 else field.name.replace(".", "_"): field
        for field in call.fields.values()
    }


def _stated(call: Description) -> tuple[Parameters, list[str]]:
    fields, (given, _, made) = _by_name(call), call.signature.partition("->")
    tree = ast.parse(f"lambda {given}: None", mode="eval").body
    assert isinstance(tree, ast.Lambda)
    names = [each.arg for each in tree.args.args]
    defaults = [_REQUIRED] * len(names) + list(map(ast.literal_eval, tree.args.defaults))
    pairs = zip(names, defaults[-len(names) :], strict=True)
    results = [fields[name].name for name in made.replace(",", " ").split()]
    return [(name, fields[name], default) for name, default in pairs], results


def _attributes(call: Description) -> Iterator[tuple[Field, Any]]:
    """The numbers and words that no tensor shows, with their defaults."""
    fields = call.fields.values()
    inputs = [field for field in fields if field.role in _TENSORS]
    shown = {field.type_from for field in inputs}
    shown |= {field.scope + field.shape for field in fields if field.is_queried}
    for field in inputs:
        dimensions = shape_of(call, field).dimensions
        if not field.first_read and (len(dimensions) == 1 or not field.is_flat):
            shown.update(*(each.gives for each in dimensions))
    for field in fields:
        if field.role in (*_TYPES, Role.NUMBER, Role.EXTENT) and field.name not in shown:
            may_be_left = field.role == Role.DTYPE or field.fallback or field.when
            yield field, False if field.role == Role.FLAG else None if may_be_left else _REQUIRED


def _implied(call: Description) -> tuple[Parameters, list[str]]:
    fields = call.fields.values()
    optional = tuple(f"{f.name}." for f in fields if f.members and f.is_optional)
    inputs = [field for field in fields if field.role in _TENSORS]
    needed = [field for field in inputs if not (field.is_optional or field.when)]
    defaults = dict.fromkeys(needed, _REQUIRED) | dict(_attributes(call))
    defaults |= {field: None for field in inputs if field not in needed}
    defaults |= {field: None for field in defaults if field.name.startswith(optional)}
    names = {field: name for name, field in _by_name(call).items()}
    parameters = [(names[field], field, default) for field, default in defaults.items()]
    outputs = [field for field in fields if field.role == Role.OUTPUT and not field.is_optional]
    results = [field.name for field in [each for each in outputs if not each.when] or outputs]
    return sorted(parameters, key=lambda each: each[2] is not _REQUIRED), results


def _parameter(name: str, field: Field, default: Any) -> inspect.Parameter:
    number = float if field.storage == Storage.F32 else int
    kind: Any = Tensor if field.storage == Storage.POINTER else _TYPES.get(field.role, number)
    annotation = kind | None if default is None else kind
    place = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Parameter(name, place, default=default, annotation=annotation)


def _docstring(call: Description, parameters: Parameters, results: list[str]) -> str:
    def line(name: str, field: Field) -> str:
        types = call.fields[field.type_from].types if field.type_from else field.types
        has_shape = field.storage == Storage.POINTER and not field.is_queried
        words = " or ".join(types or filter(None, field.choices))
        text = f"{words} {shape_of(call, field)}" if has_shape else words
        return f"    {name}: {text}\n" if text else ""

    given = "".join(line(name, field) for name, field, _ in parameters)
    made = "".join(line(call.fields[name].leaf, call.fields[name]) for name in results)
    summary = call.summary or f"Calls isobit_{call.name}."
    return f"{summary}\n\nArgs:\n{given}" + (made and f"\nReturns:\n{made}")


def function_of(call: Description) -> tuple[Callable[..., Any], list[str]]:
    """The function that makes the call, and the parameters that it changes."""
    parameters, results = _stated(call) if call.signature else _implied(call)
    many: Any = tuple.__class_getitem__((Tensor,) * len(results))
    returned = many if results[1:] else Tensor if results else None
    signature = inspect.Signature(
        [_parameter(*each) for each in parameters], return_annotation=returned
    )
    labels = {field.name: name for name, field, _ in parameters}
    defaults = {name: default for name, _, default in parameters}

    def kernel(*args: Any, **kwargs: Any) -> Any:
        named = defaults | signature.bind(*args, **kwargs).arguments
        given = dict(zip(labels, named.values(), strict=True))
        first = next(each for each in given.values() if isinstance(each, Tensor))
        return binding.run(Call(call.name, first), given, *results, labels=labels)

    kernel.__name__ = kernel.__qualname__ = call.name
    kernel.__module__, kernel.__doc__ = "isobit", _docstring(call, parameters, results)
    vars(kernel)["__signature__"] = signature
    is_written = (Role.UPDATED, Role.OUTPUT)
    return kernel, [name for name, field, _ in parameters if field.role in is_written]


def described(name: str, docstring: str = "") -> Callable[..., Any]:
    """Defines torch.ops.isobit.NAME, and returns its function."""
    kernel, mutates = function_of(descriptions.all_calls()[name])
    kernel.__doc__ = docstring or kernel.__doc__
    return registry.operator(mutates)(kernel)


def define_the_rest() -> dict[str, Callable[..., Any]]:
    """Every operator of the library that has no Python of its own."""
    names = [name for name in descriptions.all_calls() if name not in registry.DEFINED]
    return {name: described(name) for name in names}
