"""The value of a cut for every row. A comparison of a missing value is neither true nor false."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halodash.arrays import Floats, Mask
from halodash.catalog.syntax import Tree, is_bitwise, links, members

Lookup = Callable[[str], NDArray[Any]]

_UFUNCS: dict[object, np.ufunc] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.Pow: np.power,
    ast.BitAnd: np.bitwise_and, ast.BitOr: np.bitwise_or,
    ast.LShift: np.left_shift, ast.RShift: np.right_shift,
    ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal,
    ast.Eq: np.equal, ast.NotEq: np.not_equal,
    ast.USub: np.negative, ast.UAdd: np.positive,
    "abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log, "log10": np.log10,
}  # fmt: skip
_KEEP_INTEGERS = (np.add, np.subtract, np.multiply, np.floor_divide, np.mod, np.negative, np.abs)


@dataclass(frozen=True)
class _Value:
    data: NDArray[Any]
    missing: Mask

    @classmethod
    def of(cls, given: Any, missing: Any = False) -> _Value:
        data = np.asarray(given)
        if data.dtype.kind == "f":
            missing = missing | np.isnan(data)
        return cls(data, np.asarray(missing))

    @property
    def is_text(self) -> bool:
        return self.data.dtype.kind in "US"

    @property
    def true(self) -> Mask:
        return np.asarray(self.data & ~self.missing)

    def negated(self) -> _Value:
        return _Value.of(~self.data, self.missing)


def _both(a: _Value, b: _Value) -> _Value:
    false = a.negated().true | b.negated().true
    return _Value.of(~false, (a.missing | b.missing) & ~false)


def _either(a: _Value, b: _Value) -> _Value:
    return _both(a.negated(), b.negated()).negated()


class Evaluation:
    """A cut applied to the columns that `lookup` gives."""

    def __init__(self, tree: Tree, lookup: Lookup) -> None:
        self._tree = tree
        self._lookup = cache(lookup)

    def passed(self) -> Mask:
        with np.errstate(all="ignore"):
            return self._truth(self._tree.root, self._value(self._tree.root)).true

    def margins(self) -> list[Floats]:
        chains = [node for node in ast.walk(self._tree.root) if isinstance(node, ast.Compare)]
        found = []
        with np.errstate(all="ignore"):
            for left, _, right in (link for chain in chains for link in links(chain)):
                a, b = self._value(left), self._value(members(right)[0])
                if not (a.is_text or b.is_text):
                    margin = self._arithmetic(left, np.subtract, a, b)
                    found.append(np.where(margin.missing, np.nan, margin.data))
        return found

    def _value(self, node: ast.expr) -> _Value:
        match node:
            case ast.Name():
                column = self._lookup(self._tree.column(node))
                blank = column.dtype.kind == "U" and np.asarray(column) == ""
                return _Value.of(column, np.ma.getmask(column) | blank)
            case ast.Constant(int(number)) if number >= 2**64:
                raise self._tree.refusal(node, "is too large for an integer: write it like 1e20")
            case ast.Constant(constant):
                return _Value.of(constant)
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return self._truth(operand, self._value(operand)).negated()
            case ast.UnaryOp(sign, operand):
                return self._arithmetic(node, _UFUNCS[type(sign)], self._value(operand))
            case ast.BoolOp(joint, parts):
                truths = (self._truth(part, self._value(part)) for part in parts)
                return reduce(_both if isinstance(joint, ast.And) else _either, truths)
            case ast.BinOp():
                return self._binary(node)
            case ast.Compare():
                return reduce(_both, (self._compare(node, *link) for link in links(node)))
            case ast.Call(ast.Name("isnan"), [argument]):
                value = self._value(argument)
                return _Value.of(np.broadcast_to(value.missing, value.data.shape))
            case ast.Call(ast.Name("isfinite"), [argument]):
                value = self._arithmetic(node, np.abs, self._value(argument))
                return _Value.of(np.isfinite(value.data) & ~value.missing)
            case ast.Call(ast.Name(name), [argument]):
                return self._arithmetic(node, _UFUNCS[name], self._value(argument))
        raise AssertionError(f"the parser let through {ast.dump(node)}")

    def _truth(self, node: ast.expr, value: _Value) -> _Value:
        if value.data.dtype.kind == "b":
            return value
        bit_test = is_bitwise(node)
        if value.is_text or not (bit_test or (np.isin(value.data, (0, 1)) | value.missing).all()):
            raise self._tree.refusal(node, "is not true or false: compare it, as in (x != 0)")
        return _Value.of(value.data != 0, value.missing)

    def _binary(self, node: ast.BinOp) -> _Value:
        a, b = self._value(node.left), self._value(node.right)
        ufunc = _UFUNCS[type(node.op)]
        if is_bitwise(node) and "b" in (a.data.dtype.kind, b.data.dtype.kind):
            join = _both if isinstance(node.op, ast.BitAnd) else _either
            return join(self._truth(node.left, a), self._truth(node.right, b))
        if is_bitwise(node) or isinstance(node.op, ast.LShift | ast.RShift):
            bits = ufunc(self._bits(node.left, a), self._bits(node.right, b))
            return _Value.of(bits, a.missing | b.missing)
        return self._arithmetic(node, ufunc, a, b)

    def _bits(self, node: ast.expr, value: _Value) -> NDArray[np.uint64]:
        data = value.data
        if data.dtype.kind == "f" and ((data % 1 == 0) | value.missing).all():
            data = np.where(
                data < 0, data.astype(np.int64).astype(np.uint64), data.astype(np.uint64)
            )
        if data.dtype.kind not in "iub":
            raise self._tree.refusal(node, "is not a whole number, so it has no bits to test")
        return data.astype(np.uint64)

    def _arithmetic(self, node: ast.expr, ufunc: np.ufunc, *values: _Value) -> _Value:
        if any(value.is_text for value in values):
            raise self._tree.refusal(node, 'does arithmetic on text: compare text as in x == "a"')
        floats = [value.data.astype(np.float64, copy=False) for value in values]
        result = _Value.of(ufunc(*floats), reduce(np.logical_or, (v.missing for v in values)))
        integers = all(value.data.dtype.kind in "iub" for value in values)
        # Integers stay exact unless they would overflow or be divided by zero.
        fits = ((np.abs(x) < 2.0**63).all() for x in [*floats, result.data])
        if integers and ufunc in _KEEP_INTEGERS and all(fits):
            return _Value.of(ufunc(*(v.data.astype(np.int64) for v in values)), result.missing)
        return result

    def _compare(self, node: ast.expr, left: ast.expr, op: ast.cmpop, right: ast.expr) -> _Value:
        a, others = self._value(left), [self._value(member) for member in members(right)]
        if any(b.is_text != a.is_text for b in others):
            raise self._tree.refusal(node, "compares text with a number: put only text in quotes")
        if isinstance(op, ast.In | ast.NotIn):
            listed = _Value.of(reduce(np.logical_or, (a.data == b.data for b in others)), a.missing)
            return listed if isinstance(op, ast.In) else listed.negated()
        return _Value.of(_UFUNCS[type(op)](a.data, others[0].data), a.missing | others[0].missing)
