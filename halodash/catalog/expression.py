"""Cuts on a catalogue's columns, such as `p_bhb > 0.5 and flag == 0`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from halodash.arrays import Floats, Mask
from halodash.catalog import syntax
from halodash.catalog.evaluation import Evaluation, Lookup

_tree = lru_cache(maxsize=256)(syntax.parse)


@dataclass(frozen=True)
class Expression:
    """A checked cut. It is walked as a tree and never run as code."""

    text: str

    def __post_init__(self) -> None:
        _tree(self.text)

    def __str__(self) -> str:
        return self.text

    @classmethod
    def parse(cls, text: str) -> Expression:
        return cls(re.sub(r"\s", " ", text).strip().replace("−", "-"))

    @property
    def names(self) -> frozenset[str]:
        """The columns that it uses."""
        tree = _tree(self.text)
        return tree.columns(tree.root)

    @property
    def conjuncts(self) -> tuple[Expression, ...]:
        """The simplest cuts that a row must all pass to pass this one."""
        tree = _tree(self.text)
        return tuple(map(Expression, _conjuncts(tree, tree.root)))

    def evaluate(self, lookup: Lookup) -> Mask:
        """The rows that pass. `lookup` gives a column by name, as `columns.values` does."""
        return Evaluation(_tree(self.text), lookup).passed()

    def margins(self, lookup: Lookup) -> list[Floats]:
        """Left minus right of each numeric comparison; for `in`, minus the first value listed."""
        return Evaluation(_tree(self.text), lookup).margins()


def _conjuncts(tree: syntax.Tree, node: ast.expr) -> Iterator[str]:
    match node:
        case ast.BoolOp(ast.And(), parts):
            for part in parts:
                yield from _conjuncts(tree, part)
        case ast.BinOp(left, ast.BitAnd(), right) if syntax.is_condition(node):
            yield from _conjuncts(tree, left)
            yield from _conjuncts(tree, right)
        case ast.Compare(_, [_, _, *_]):
            for left, op, right in syntax.links(node):
                sign = syntax.COMPARISONS[type(op)]
                yield f"{_operand(tree, left)} {sign} {_operand(tree, right)}"
        case _:
            yield tree.text(node)


def _operand(tree: syntax.Tree, node: ast.expr) -> str:
    loose = syntax.is_condition(node) or syntax.is_bitwise(node)
    return f"({tree.text(node)})" if loose else tree.text(node)
