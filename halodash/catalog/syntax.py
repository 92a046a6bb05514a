"""The syntax of cuts: a small part of Python's, with odd column names in backticks."""

from __future__ import annotations

import ast
import re
import warnings
from dataclasses import dataclass
from itertools import pairwise

from halodash.errors import HalodashError

MAX_LENGTH = 2000
MAX_DEPTH = 50
FUNCTIONS = ("abs", "sqrt", "exp", "log", "log10", "isfinite", "isnan")
COMPARISONS = {
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip
_OPERATORS = (
    ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow,
    ast.BitAnd, ast.BitOr, ast.LShift, ast.RShift,
)  # fmt: skip
_QUOTED = re.compile(rb"""(?P<text>"[^"]*"|'[^']*')|`[^`]+`|(?P<comment>#)""")


@dataclass(frozen=True, eq=False)
class Tree:
    """A cut that holds only the listed kinds of node. `source` is its text in UTF-8."""

    source: bytes
    root: ast.expr

    def text(self, node: ast.expr) -> str:
        return self.source[node.col_offset : node.end_col_offset].decode()

    def column(self, node: ast.Name) -> str:
        return self.text(node).strip("`")

    def columns(self, node: ast.expr) -> frozenset[str]:
        functions = [part.func for part in ast.walk(node) if isinstance(part, ast.Call)]
        return frozenset(
            self.column(part)
            for part in ast.walk(node)
            if isinstance(part, ast.Name) and part not in functions
        )

    def refusal(self, node: ast.expr, advice: str) -> HalodashError:
        return HalodashError(f"In the cut, '{self.text(node)}' {advice}.")


def parse(text: str) -> Tree:
    """The tree of a cut written on one line."""
    if len(text) > MAX_LENGTH:
        raise HalodashError(f"The cut has {len(text):,} characters: the limit is {MAX_LENGTH:,}.")
    try:
        source = text.encode()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the compiler's remarks on style
            tree = Tree(
                source, ast.parse(_QUOTED.sub(_as_python, source).decode(), mode="eval").body
            )
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise HalodashError(
            f"The cut '{text[:80]}' cannot be read: write it like p > 0.5 and flag == 0, "
            "with odd column names in backticks."
        ) from error
    _check(tree, tree.root, 0)
    _check_condition(tree, tree.root)
    return tree


def is_condition(node: ast.expr) -> bool:
    """Whether a node is true or false, whatever its columns hold."""
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not() | ast.Invert()):
            return True
        case ast.Call(ast.Name("isfinite" | "isnan")):
            return True
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
            return is_condition(left) or is_condition(right)
    return False


def is_bitwise(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr)


def links(node: ast.Compare) -> list[tuple[ast.expr, ast.cmpop, ast.expr]]:
    """The simple comparisons of a chain such as `a < x < b`."""
    pairs = pairwise([node.left, *node.comparators])
    return [(left, op, right) for op, (left, right) in zip(node.ops, pairs, strict=True)]


def _as_python(quoted: re.Match[bytes]) -> bytes:
    # A stand-in of the same length lets every node find its own text in the source.
    if quoted["comment"]:
        return b"?"  # a syntax error, where Python would drop the rest of the cut
    return quoted["text"] or b"_" * len(quoted[0])


def _check(tree: Tree, node: ast.expr, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise HalodashError(f"The cut is nested more than {MAX_DEPTH} deep: simplify it.")
    parts: list[ast.expr]
    match node:
        case ast.Name() | ast.Constant(int() | float() | str()):
            parts = []
        case ast.UnaryOp(_, operand):
            parts = [operand]
        case ast.BoolOp(_, values):
            parts = values
        case ast.BinOp(_, ast.BitXor()):
            raise tree.refusal(node, "uses ^: write ** for a power")
        case ast.BinOp(left, op, right) if isinstance(op, _OPERATORS):
            parts = [left, right]
        case ast.Call(ast.Name(name), [argument], []) if name in FUNCTIONS:
            parts = [argument]
        case ast.Call():
            raise tree.refusal(node, f"is not allowed: apply {', '.join(FUNCTIONS)} to one value")
        case ast.Compare():
            parts = _compared(tree, node)
        case _:
            raise tree.refusal(
                node,
                "is not allowed: use columns (in backticks if their names are odd), numbers, "
                "quoted text, arithmetic and comparisons",
            )
    for part in parts:
        _check(tree, part, depth + 1)
    if is_condition(node) and not isinstance(node, ast.Compare):
        for part in parts:
            _check_condition(tree, part)


def _check_condition(tree: Tree, node: ast.expr) -> None:
    if not tree.columns(node):
        raise tree.refusal(node, "names no column: write it like x == 1, or x in (1, 2)")


def _compared(tree: Tree, node: ast.Compare) -> list[ast.expr]:
    """The values that a comparison holds, if Python reads it as a person would."""
    parts = [node.left]
    # Python takes `a < 1 & b > 2` for `a < (1 & b) > 2`. Only `flags & 4 == 0` is as it looks.
    loose = any(
        is_bitwise(right) and not tree.source[: right.col_offset].rstrip().endswith(b"(")
        for right in node.comparators
    )
    if is_bitwise(node.left) and node.left.col_offset == node.col_offset:
        assert isinstance(node.left, ast.BinOp)
        loose |= bool(tree.columns(node.left.right))
    if loose:
        raise tree.refusal(
            node,
            "is ambiguous, since & and | bind before comparisons: write 'and' or 'or', "
            "or add parentheses, as in (a < 1) & (b > 2)",
        )
    for left, op, right in links(node):
        if type(op) not in COMPARISONS:
            raise tree.refusal(node, "uses 'is': write ==, or isnan(x) for a missing value")
        if not tree.columns(left) | tree.columns(right):
            raise tree.refusal(node, "compares two constants: name a column")
        if not isinstance(op, ast.In | ast.NotIn):
            parts.append(right)
        elif tree.columns(right) or len(node.ops) > 1 or not members(right):
            raise tree.refusal(node, "needs a list of constants, as in x in (1, 2)")
        else:
            parts += members(right)
    return parts


def members(node: ast.expr) -> list[ast.expr]:
    """The values listed after `in`; `(1)` is a list of one."""
    return node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else [node]
