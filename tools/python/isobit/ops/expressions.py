"""Evaluates the expressions of descriptions, over plain or symbolic integers."""

import ast
import dataclasses
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import torch

from isobit import capi
from isobit.descriptions import Description, Field, Role
from isobit.library import Error

Values = Mapping[str, Any]
Expression = Callable[[Values], Any]

_OPERATIONS: dict[type | str, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: lambda a, b: 0 if b == 0 else a // b,
    ast.Mod: lambda a, b: 0 if b == 0 else a % b,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    "min": torch.sym_min,
    "max": torch.sym_max,
    "ceil_div": lambda a, b: 0 if b == 0 else (a + b - 1) // b,
}
# For `extent OP known == size`: the extent, given the size and the known value.
_INVERSES: dict[type, type] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.FloorDiv,
    ast.FloorDiv: ast.Mult,
}


def _compile(node: ast.expr, call: Description, scope: str) -> Expression:
    def part(child: ast.expr) -> Expression:
        return _compile(child, call, scope)

    def binary(kind: type | str, left: ast.expr, right: ast.expr) -> Expression:
        operation, a, b = _OPERATIONS[kind], part(left), part(right)
        return lambda values: operation(a(values), b(values))

    match node:
        case ast.Constant(value=int(number)):
            return lambda _: number
        case ast.Name() | ast.Attribute():
            return operator.itemgetter(scope + ast.unparse(node))
        case ast.Compare(left, [kind], [ast.Constant(value=str(word))]):
            codes = call.fields[scope + ast.unparse(left)].choices or capi.DTYPES
            return binary(type(kind), left, ast.Constant(codes[word]))
        case ast.Compare(left, [kind], [right]):
            return binary(type(kind), left, right)
        case ast.BinOp(left, arithmetic, right):
            return binary(type(arithmetic), left, right)
        case ast.Call(ast.Name(id=function), [left, right]):
            return binary(function, left, right)
        case ast.UnaryOp(ast.USub(), operand):
            return binary(ast.Sub, ast.Constant(0), operand)
        case ast.UnaryOp(ast.Not(), operand):
            return part(ast.IfExp(operand, ast.Constant(0), ast.Constant(1)))
        case ast.BoolOp(logic, [first, *others]):
            rest = ast.BoolOp(logic, others) if others[1:] else others[0]
            branches = (rest, first) if isinstance(logic, ast.And) else (first, rest)
            return part(ast.IfExp(first, *branches))
        case ast.IfExp(test, body, orelse):
            condition, yes, no = part(test), part(body), part(orelse)
            return lambda values: yes(values) if condition(values) else no(values)
    raise Error(f"{call.name} is described with {ast.unparse(node)!r}, which this package lacks")


@functools.cache
def expression(call: Description, scope: str, text: str) -> Expression:
    return _compile(ast.parse(text, mode="eval").body, call, scope)


@dataclasses.dataclass(frozen=True)
class Dimension:
    text: str
    size: Expression
    # Each extent that this size gives, and how, given the size and the other values.
    gives: dict[str, Callable[[Any, Values], Any]]
    is_bare: bool


@dataclasses.dataclass(frozen=True)
class Shape:
    dimensions: list[Dimension]
    spreads: bool  # The first stands for any number of dimensions.

    def __str__(self) -> str:
        texts = [each.text for each in self.dimensions]
        return f"[{', '.join(['...', *texts[1:]] if self.spreads else texts)}]"


def _dimension(node: ast.expr, call: Description, scope: str) -> Dimension:
    def inverse(kind: type, other: ast.expr) -> Callable[[Any, Values], Any]:
        undo, known = _OPERATIONS[_INVERSES[kind]], _compile(other, call, scope)
        return lambda size, values: undo(size, known(values))

    ways: dict[ast.expr, Callable[[Any, Values], Any]] = {node: lambda size, _: size}
    if isinstance(node, ast.BinOp) and type(node.op) in _INVERSES:
        ways = {node.left: inverse(type(node.op), node.right)}
        if isinstance(node.op, ast.Add | ast.Mult):
            ways[node.right] = inverse(type(node.op), node.left)
    named = {scope + ast.unparse(each): way for each, way in ways.items()}
    extents = {field.name for field in call.fields.values() if field.role == Role.EXTENT}
    gives = {name: way for name, way in named.items() if name in extents}
    return Dimension(ast.unparse(node), _compile(node, call, scope), gives, node in ways)


@functools.cache
def shape_of(call: Description, field: Field) -> Shape:
    """That of a queried tensor is the field that holds its size, if it has one."""
    tree = ast.parse(f"[{field.shape.removeprefix('*')}]", mode="eval").body
    assert isinstance(tree, ast.List)
    dimensions = [_dimension(node, call, field.scope) for node in tree.elts]
    return Shape(dimensions, field.shape.startswith("*"))
