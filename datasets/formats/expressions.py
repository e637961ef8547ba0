"""Expressions of a table's columns, and their values in a chunk of rows.

Arithmetic is exact for integers, and else in float64. Logic has three values, so that a false
condition settles an "and" even in a row where the other side is NaN or lacks an entry.
"""

import operator
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from argand.arrays import Bools, Floats, Ints
from argand.datasets.formats.functions import CONSTANTS, FUNCTIONS
from argand.datasets.formats.syntax import BadExpression, Node, parse
from argand.datasets.formats.table import Chunk, Column, Jagged, Table
from argand.datasets.text_files import plain_signs
from argand.errors import DataError

# Why a row has no value. Where two reasons meet, the larger one is passed on.
_KNOWN, _NAN, _NO_ENTRY, _NEGATIVE_MODULO = np.arange(4, dtype=np.int8)

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "^": operator.pow,
    "**": operator.pow,
}
_BITS = {"&": operator.and_, "|": operator.or_, "<<": operator.lshift, ">>": operator.rshift}


@dataclass(frozen=True)
class _Values:
    """A value for each row or one for all, and the reason where a row has none."""

    numbers: Any
    gaps: Any = _KNOWN


@dataclass(frozen=True)
class Expression:
    """The `text` that the config has under `key`, with its names resolved to a table's columns."""

    text: str
    key: str
    node: Node

    @property
    def columns(self) -> list[str]:
        """The distinct columns that the expression reads."""
        return list(dict.fromkeys(_columns(self.node)))

    @property
    def signature(self) -> Hashable:
        """What two expressions share if they compute the same, however they are written."""
        return _signature(self.node)

    def terms(self) -> list["Expression"]:
        """The conditions that the outermost "and" joins."""
        return [replace(self, node=node) for node in _terms(self.node)]

    @property
    def written(self) -> str:
        """The part of the text that this expression stands for."""
        return " ".join(self.text[self.node.start : self.node.end].split())

    def exact(self, chunk: Chunk) -> NDArray[Any]:
        """A finite value for each row, in the type that loses no bits."""
        values = self._values(chunk)
        self._require_defined(chunk, values.gaps)
        finite = np.isfinite(values.numbers) & (values.gaps == _KNOWN)
        if not finite.all():
            fault = f"{self.written} is NaN or infinite"
            raise chunk.error(~finite, fault, "Remove or mend that event, or cut it away.")
        return values.numbers

    def numbers(self, chunk: Chunk) -> Floats:
        """A finite float64 for each row."""
        return self.exact(chunk).astype(float)

    def equal_to(self, value: float) -> "Expression":
        """The condition that this expression has the `value`."""
        number = int(value) if float(value).is_integer() and abs(value) < 2**64 else value
        text = f"{self.text} = {number}"
        operands = self.node, Node("number", value=number)
        return Expression(text, self.key, Node("==", operands, end=len(text)))

    def holds(self, chunk: Chunk) -> NDArray[np.bool_]:
        """The rows in which this condition is true."""
        truth = _truth(self._values(chunk))
        return truth.numbers & (truth.gaps == _KNOWN)

    def may_hold(self, chunk: Chunk) -> NDArray[np.bool_]:
        """The rows in which this condition is true or undecided."""
        truth = _truth(self._values(chunk))
        return truth.numbers | (truth.gaps != _KNOWN)

    def undecided(self, chunk: Chunk) -> NDArray[np.bool_]:
        """The rows in which NaN leaves this condition open. A missing entry is an error."""
        gaps = _truth(self._values(chunk)).gaps
        self._require_defined(chunk, gaps)
        return gaps == _NAN

    def _values(self, chunk: Chunk) -> _Values:
        """The value and any gap of each row of the chunk."""
        try:
            with np.errstate(all="ignore"):
                values = _scalar(self.node, chunk)
        except BadExpression as error:
            raise DataError(f'{chunk.path}: {self.key} = "{self.text}": {error}') from None
        shape = (len(chunk),)
        return _Values(np.broadcast_to(values.numbers, shape), np.broadcast_to(values.gaps, shape))

    def _require_defined(self, chunk: Chunk, gaps: NDArray[np.int8]) -> None:
        """Refuse rows that lack a value for another reason than NaN."""
        negative = gaps == _NEGATIVE_MODULO
        if negative.any():
            fault = f'{self.key} = "{self.text}" takes "%" of a negative number'
            raise chunk.error(negative, fault, "ROOT and Python differ on that. Take abs() first.")
        lacking = gaps == _NO_ENTRY
        if lacking.any():
            fault = f'{self.key} = "{self.text}" asks for an entry that its array lacks'
            remedy = 'Entries count from 0. Remove such rows with a cut like "len(x) > 0".'
            raise chunk.error(lacking, fault, remedy)


def of_column(
    column: str, key: str, entry: int | None = None, *, optional: bool = False
) -> Expression:
    """The expression that is one column, or one `entry` of a column of arrays.

    If the entry is `optional`, a column of single numbers is taken as it is.
    """
    node = Node("column", value=column, end=len(column))
    if entry is None:
        return Expression(column, key, node)
    text = column if optional else f"{column}[{entry}]"
    operands = node, Node("number", value=entry)
    return Expression(text, key, Node("index", operands, value=optional, end=len(text)))


def compile_expression(text: str, key: str, table: Table) -> Expression:
    """The expression of a config's string. One that is exactly a column's name is that column."""
    if column := table.find(text, plain_signs(text)):
        return Expression(text, key, Node("column", value=column, end=len(text)))
    try:
        node = parse(text)
    except BadExpression as error:
        raise DataError(f"{table.no_column(text, key)} Nor is it an expression: {error}") from None
    return Expression(text, key, _resolve(node, key, table))


def _resolve(node: Node, key: str, table: Table) -> Node:
    """The tree with each name replaced by the table's column, or by a constant's value."""
    if node.operator != "column":
        operands = tuple(_resolve(operand, key, table) for operand in node.operands)
        return replace(node, operands=operands)
    if node.value in CONSTANTS and node.value not in table.names:
        return replace(node, operator="number", value=CONSTANTS[node.value])
    place = f"{key}, at character {node.start + 1}" if node.start else key
    return replace(node, value=table.need(node.value, place))


def _columns(node: Node) -> Iterator[str]:
    if node.operator == "column":
        yield node.value
    for operand in node.operands:
        yield from _columns(operand)


def _signature(node: Node) -> Hashable:
    """The tree as nested tuples, without its places in the text."""
    value = None if node.operator == "index" else node.value
    return node.operator, value, *map(_signature, node.operands)


def _terms(node: Node) -> Iterator[Node]:
    """The conditions that the outermost "and" joins."""
    if node.operator == "both":
        for operand in node.operands:
            yield from _terms(operand)
    else:
        yield node


def _scalar(node: Node, chunk: Chunk) -> _Values:
    """One number for each row. An array of a single entry stands for that entry."""
    values = _evaluate(node, chunk)
    while _is_array(values.numbers):
        if (_lengths(values.numbers) > 1).any():
            reason = "this column holds several numbers for each event. Pick one, as in x[0]."
            raise BadExpression(node.start, reason)
        values = _entry(values, _Values(np.int64(0)))
    numbers, gaps = values.numbers, values.gaps
    if numbers.dtype.kind not in "fiub":
        raise BadExpression(node.start, "this column does not hold real numbers. Name another.")
    if np.ma.isMaskedArray(numbers):
        gaps = np.maximum(gaps, _nan_gaps(np.ma.getmaskarray(numbers)))
        numbers = numbers.filled(0)
    return _Values(numbers, gaps)


def _is_array(column: Column) -> bool:
    """Whether each row holds an array, and not one number."""
    return isinstance(column, Jagged) or column.ndim > 1


def _lengths(column: Column) -> NDArray[np.int64]:
    """The length (n,) of each row's array."""
    if isinstance(column, Jagged):
        return column.counts
    return np.full(len(column), column.shape[1])


def _entry(array: _Values, index: _Values) -> _Values:
    """The entry at `index` of each row's array, with a gap where the array lacks it."""
    column = array.numbers
    if not isinstance(column, Jagged):
        flat = column.reshape(column.shape[0] * column.shape[1], *column.shape[2:])
        column = Jagged.of(flat, _lengths(column))
    present = (index.numbers >= 0) & (index.numbers < column.counts)
    if len(column.values):
        numbers = column.values[np.where(present, column.starts + index.numbers, 0)]
    elif isinstance(column.values, Jagged):
        numbers = Jagged.of(column.values.values, np.zeros(len(column)))
    else:
        numbers = np.zeros((len(column), *column.values.shape[1:]), column.values.dtype)
    gaps = np.maximum(array.gaps, index.gaps)
    return _Values(numbers, np.where(present, gaps, _NO_ENTRY))


def _array(node: Node, chunk: Chunk) -> _Values:
    """The values of a node that must give an array for each row."""
    values = _evaluate(node, chunk)
    if not _is_array(values.numbers):
        raise BadExpression(node.start, "this is a number for each event, and not an array.")
    return values


def _indexed(node: Node, chunk: Chunk) -> _Values:
    """The values of ``array[index]``."""
    array, index = node.operands
    is_optional = node.value  # see `of_column`
    if is_optional and not _is_array(chunk.columns[array.value]):
        return _evaluate(array, chunk)
    places = _whole(_scalar(index, chunk), index)
    places = replace(places, numbers=places.numbers.astype(np.int64))
    return _entry(_array(array, chunk), places)


def _evaluate(node: Node, chunk: Chunk) -> _Values:
    """The values of a node in the chunk's rows, which may be arrays."""
    if node.operator == "number":
        return _Values(np.asarray(node.value))
    if node.operator == "column":
        return _Values(chunk.columns[node.value])
    if node.operator == "index":
        return _indexed(node, chunk)
    if node.operator == "call" and node.value == "len":
        array = _array(node.operands[0], chunk)
        return _Values(_lengths(array.numbers), array.gaps)
    return _apply(node, [_scalar(operand, chunk) for operand in node.operands])


def _apply(node: Node, operands: list[_Values]) -> _Values:
    """The result of a node's operator or function on the values of its operands."""
    match node.operator:
        case "call":
            return _call(node.value, operands)
        case "both" | "chain":
            return reduce(_both, map(_truth, operands))
        case "either":
            return reduce(_either, map(_truth, operands))
        case "!":
            return _not(_truth(operands[0]))
        case "~":
            return _not(_condition(operands[0], node.operands[0]))
        case "question":
            condition, chosen, otherwise = operands
            return _choose(_truth(condition), chosen, otherwise)
        case "positive":
            return operands[0]
        case "negative" if operands[0].numbers.dtype.kind == "f":
            return _Values(-operands[0].numbers, operands[0].gaps)
        case "negative":
            return _arithmetic(replace(node, operator="-"), _Values(np.int64(0)), operands[0])
    if node.operator in _COMPARISONS:
        return _compare(node.operator, *operands)
    if node.operator in _BITS:
        return _bits(node, *operands)
    return _arithmetic(node, *operands)


def _nan_gaps(is_nan: Bools) -> Ints:
    """`_NAN` in these rows, and `_KNOWN`, which is 0, in the others."""
    return is_nan * _NAN


def _gaps(*operands: _Values) -> Any:
    """The rows in which an operand has no value, or is NaN."""
    gaps: Any = _KNOWN
    for operand in operands:
        gaps = np.maximum(gaps, operand.gaps)
        if operand.numbers.dtype.kind == "f":
            gaps = np.maximum(gaps, _nan_gaps(np.isnan(operand.numbers)))
    return gaps


def _truth(values: _Values) -> _Values:
    """Numbers as a condition: true unless they are zero, and undecided where they are NaN."""
    return _Values(values.numbers != 0, _gaps(values))


def _not(truth: _Values) -> _Values:
    return _Values(~truth.numbers, truth.gaps)


def _both(left: _Values, right: _Values) -> _Values:
    """The "and" of two conditions, which one that is surely false decides alone."""
    left_false = ~left.numbers & (left.gaps == _KNOWN)
    right_false = ~right.numbers & (right.gaps == _KNOWN)
    gaps = np.where(left_false | right_false, _KNOWN, _gaps(left, right))
    return _Values(left.numbers & right.numbers, gaps)


def _either(left: _Values, right: _Values) -> _Values:
    """The "or" of two conditions, which one that is surely true decides alone."""
    return _not(_both(_not(left), _not(right)))


def _choose(condition: _Values, chosen: _Values, otherwise: _Values) -> _Values:
    """The values of ``condition ? chosen : otherwise``. A gap on the unused side does no harm."""
    numbers = np.where(condition.numbers, chosen.numbers, otherwise.numbers)
    gaps = np.where(condition.numbers, chosen.gaps, otherwise.gaps)
    return _Values(numbers, np.where(condition.gaps == _KNOWN, gaps, condition.gaps))


def _compare(sign: str, left: _Values, right: _Values) -> _Values:
    """The truth of a comparison.

    A constant is rounded like the float32 it is compared with, so that 0.35 equals 0.35.
    """
    a, b = left.numbers, right.numbers
    if a.dtype.kind == "f" and b.ndim == 0:
        b = b.astype(a.dtype)
    elif b.dtype.kind == "f" and a.ndim == 0:
        a = a.astype(b.dtype)
    return _Values(_COMPARISONS[sign](a, b), _gaps(left, right))


def _condition(values: _Values, node: Node) -> _Values:
    """An operand of &, | or ~ as a condition, which it is only if it is 0 or 1."""
    truth = _truth(values)
    if ((values.numbers != truth.numbers) & (truth.gaps == _KNOWN)).any():
        reason = 'this is not true or false. Use "&&", "||" and "!", or "(flags & 4) != 0".'
        raise BadExpression(node.start, reason)
    return truth


def _whole(values: _Values, node: Node) -> _Values:
    """The values as integers. A fraction is refused."""
    if values.numbers.dtype.kind != "f":
        return values
    gaps = _gaps(values)
    numbers = np.where(gaps == _KNOWN, values.numbers, 0)
    integers = numbers.astype(np.int64)
    if (integers != numbers).any():
        raise BadExpression(node.start, "this must be a whole number.")
    return _Values(integers, gaps)


def _bits(node: Node, left: _Values, right: _Values) -> _Values:
    """The result of &, |, << or >>.

    Between conditions & and | are "and" and "or". Between integers they work on the bits.
    """
    left_node, right_node = node.operands
    has_condition = "b" in (left.numbers.dtype.kind, right.numbers.dtype.kind)
    if node.operator in ("&", "|") and has_condition:
        combine = _both if node.operator == "&" else _either
        return combine(_condition(left, left_node), _condition(right, right_node))
    left = _whole(left, left_node)
    right = _whole(right, right_node)
    is_unsigned = np.uint64 in (left.numbers.dtype, right.numbers.dtype)
    integer = np.uint64 if is_unsigned else np.int64
    a, b = left.numbers.astype(integer), right.numbers.astype(integer)
    return _Values(_BITS[node.operator](a, b), _gaps(left, right))


def _arithmetic(node: Node, left: _Values, right: _Values) -> _Values:
    """The result of an arithmetic operator: exact if 64-bit integers hold it, else float64."""
    compute = _ARITHMETIC[node.operator]
    gaps = _gaps(left, right)
    a, b = left.numbers, right.numbers
    if node.operator == "%":
        gaps = np.where(((a < 0) | (b < 0)) & (gaps == _KNOWN), _NEGATIVE_MODULO, gaps)
    rounded = compute(a.astype(float, copy=False), b.astype(float, copy=False))
    if "f" in (a.dtype.kind, b.dtype.kind) or node.operator in ("/", "^", "**"):
        return _Values(rounded, gaps)

    gaps = np.maximum(gaps, _nan_gaps(~np.isfinite(rounded)))  # a division by zero
    rounded = np.where(gaps == _KNOWN, rounded, 0)
    largest = max(int(np.abs(x).max(initial=0)) for x in (a, b, rounded))
    if largest < 2**63:
        return _Values(compute(a.astype(np.int64), b.astype(np.int64)), gaps)
    negative = (a < b) if node.operator == "-" else (a < 0)
    if largest < 2**64 and not (negative | (b < 0)).any():
        return _Values(compute(a.astype(np.uint64), b.astype(np.uint64)), gaps)
    return _Values(rounded, gaps)


def _call(name: str, operands: list[_Values]) -> _Values:
    """The result of a function. Only isnan and isfinite close a gap that NaN has left."""
    function = FUNCTIONS[name]
    gaps = _gaps(*operands)
    arguments = [operand.numbers for operand in operands]
    if name in ("isnan", "isfinite"):
        numbers = np.where(gaps == _NAN, np.nan, arguments[0])
        return _Values(function.compute(numbers), np.where(gaps == _NAN, _KNOWN, gaps))
    if not function.keeps_type:
        arguments = [argument.astype(float, copy=False) for argument in arguments]
    return _Values(np.asarray(function.compute(*arguments)), gaps)
