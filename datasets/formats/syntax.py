"""The text of an expression, in ROOT's or Python's spelling, parsed into a tree."""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from argand.datasets.formats.functions import FUNCTIONS, function_name
from argand.datasets.text_files import plain_signs
from argand.errors import ArgandError, suggest

# The rules go from the operator that binds least to the one that binds most.
_GRAMMAR = r"""
?choice: either
    | either "?" choice ":" choice -> question
    | either "if" either "else" choice -> if_else
?either: both (("||" | "or") both)*
?both: negation (("&&" | "and") negation)*
?negation: bit_or | "not" negation -> word_not
!?bit_or: bit_and | bit_or "|" bit_and -> binary
!?bit_and: comparison | bit_and "&" comparison -> binary
!?comparison: shift (("<" | "<=" | ">" | ">=" | "==" | "!=") shift)*
!?shift: sum | shift ("<<" | ">>") sum -> binary
!?sum: product | sum ("+" | "-") product -> binary
!?product: signed | product ("*" | "/" | "//" | "%") signed -> binary
!?signed: power | ("+" | "-" | "!" | "~") signed -> unary
!?power: entry | entry ("^" | "**") signed -> binary
?entry: atom | entry "[" choice "]" -> index
?atom: NUMBER -> number
    | NAME -> name
    | QUOTED -> name
    | NAME "(" (choice ("," choice)*)? ")" -> call
    | "(" choice ")" -> brackets

NUMBER: /0[xX][0-9a-fA-F]+|([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
NAME: /[^\W\d][\w$]*((\.|::)[^\W\d]\w*)*/
QUOTED: /`[^`]+`/
%ignore /\s+/
"""
COMPARISONS = "<", "<=", ">", ">=", "==", "!="
_CHAINS = {"<", "<="}, {">", ">="}  # the signs that may follow each other, as in 1 < x <= 2
_TRUTH = {"true": 1, "True": 1, "kTRUE": 1, "false": 0, "False": 0, "kFALSE": 0}
_DEPTH = 150  # of nesting; deeper trees could exhaust Python's stack


@dataclass(frozen=True)
class Node:
    """An operator with its operands, or a "number", "column" or "call" with its `value`.

    `start` and `end` are its place in the text.
    """

    operator: str
    operands: tuple["Node", ...] = ()
    value: Any = None
    start: int = 0
    end: int = 0
    bracketed: bool = False

    def is_bare(self, *operators: str) -> bool:
        """Whether this is one of the `operators`, with no brackets around it."""
        return self.operator in operators and not self.bracketed


class BadExpression(ArgandError):
    """What is wrong at one character of an expression. The caller adds the key."""

    def __init__(self, position: int, reason: str) -> None:
        super().__init__(position, reason)
        self.position = position
        self.reason = reason

    def __str__(self) -> str:
        return f"at character {self.position + 1}, {self.reason}"


@cache
def _parser() -> Any:
    """Lark's parser of the grammar, which is built when it is first needed."""
    from lark import Lark

    return Lark(_GRAMMAR, start="choice", parser="lalr", lexer="basic", propagate_positions=True)


def parse(text: str) -> Node:
    """The tree of an expression. One that ROOT and Python could mean differently is refused."""
    from lark import UnexpectedCharacters, UnexpectedToken

    try:
        tree = _parser().parse(plain_signs(text))
    except UnexpectedCharacters as error:
        position = error.pos_in_stream or 0
        remedy = "Put a name with odd characters in backticks."
        if text[position] == "=":
            remedy = 'To compare, write "==".'
        raise BadExpression(position, f'"{text[position]}" is no operator. {remedy}') from None
    except UnexpectedToken as error:
        if error.token.type == "$END":
            reason = "the expression ends too soon. Add the missing value or bracket."
            raise BadExpression(len(text), reason) from None
        reason = (
            f'"{error.token}" cannot stand here. Check the operators and brackets, '
            "and put a name with odd characters in backticks."
        )
        raise BadExpression(error.token.start_pos or 0, reason) from None
    return _node(tree, 0)


def check_syntax(text: str) -> None:
    """Refuse a bad expression before any file is open, unless it could be a column's name."""
    has_condition = re.search(r"[<>=&|!?`]|::", text)
    unbalanced = text.count("(") != text.count(")") or text.count("[") != text.count("]")
    if has_condition or unbalanced:
        parse(text)


def _node(tree: Any, depth: int) -> Node:
    """The node for one of lark's trees."""
    start, end = tree.meta.start_pos, tree.meta.end_pos
    if depth > _DEPTH:
        raise BadExpression(start, "the expression is nested too deeply. Simplify it.")
    words = [str(child) for child in tree.children if isinstance(child, str)]
    operands = [_node(child, depth + 1) for child in tree.children if not isinstance(child, str)]
    node = Node(str(tree.data), tuple(operands), start=start, end=end)
    match tree.data:
        case "number":
            return replace(node, value=_number(words[0]))
        case "name" if words[0] in _TRUTH:
            return replace(node, operator="number", value=_TRUTH[words[0]])
        case "name":
            return replace(node, operator="column", value=words[0].strip("`"))
        case "call":
            return _call(node, words[0])
        case "brackets":
            return replace(operands[0], bracketed=True, start=start, end=end)
        case "if_else":
            chosen, condition, otherwise = operands
            return replace(node, operator="question", operands=(condition, chosen, otherwise))
        case "word_not":
            return replace(node, operator="!")
        case "unary":
            operator = {"+": "positive", "-": "negative"}.get(words[0], words[0])
            return replace(node, operator=operator)
        case "binary":
            return _binary(replace(node, operator=words[0]))
        case "comparison":
            return _comparison(node, words)
    return node


def _number(text: str) -> int | float:
    """The value of a literal: an integer if it is written as one and fits into 64 bits."""
    if text.lower().startswith("0x"):
        value = int(text, 16)
    elif text.isdigit():
        value = int(text)
    else:
        return float(text)
    return value if value < 2**64 else float(value)


def _call(node: Node, written: str) -> Node:
    """The call of the function that is `written` so, checked for its number of arguments."""
    name = function_name(written)
    if name not in FUNCTIONS:
        reason = f'there is no function "{written}". {suggest(name, FUNCTIONS)}'
        raise BadExpression(node.start, reason)
    allowed = FUNCTIONS[name].arguments
    if len(node.operands) not in allowed:
        least = " or more" if len(allowed) > 1 else ""
        reason = f'"{written}" takes {allowed[0]}{least} values, and has {len(node.operands)}.'
        raise BadExpression(node.start, reason)
    return replace(node, value=name)


def _is_constant(node: Node) -> bool:
    """Whether no column enters this value."""
    return node.operator != "column" and all(map(_is_constant, node.operands))


def _is_condition(node: Node) -> bool:
    """Whether its form shows a value to be true or false, and no word of bits."""
    if node.operator in ("&", "|"):
        return any(map(_is_condition, node.operands))
    if node.operator == "call":
        return node.value in ("isnan", "isfinite")
    return node.operator in (*COMPARISONS, "chain", "both", "either", "!", "~")


def _binary(node: Node) -> Node:
    """The node of a binary operator, unless ROOT and Python would group it differently."""
    left, right = node.operands
    if node.operator in ("^", "**") and right.is_bare("^", "**"):
        if "^" in (node.operator, right.operator):
            raise BadExpression(right.start, "a^b^c is ambiguous. Add brackets.")
    elif node.operator in ("&", "|"):
        mask_is_compared = (
            right.is_bare(*COMPARISONS)
            and _is_constant(right.operands[0])
            and not _is_condition(left)
        )
        comparison_is_masked = left.is_bare(*COMPARISONS) and _is_constant(right)
        if mask_is_compared or comparison_is_masked:
            sign = node.operator
            reason = (
                f'ROOT and Python read this "{sign}" differently. '
                f'Write "(flags {sign} 4) == 4" for bits, or "{sign}{sign}" between conditions.'
            )
            raise BadExpression(left.end, reason)
    return node


def _comparison(node: Node, signs: list[str]) -> Node:
    """One comparison, or all those of a chain like 1 < x < 2."""
    if len(signs) > 1 and not any(set(signs) <= chain for chain in _CHAINS):
        raise BadExpression(node.start, 'this chain is ambiguous. Add brackets, or use "&&".')
    first, second = node.operands[:2]
    if first.is_bare("!", "~"):
        with_truth = second.operator != "number" or second.value in (0, 1)
        if signs[0] not in ("==", "!=") or not with_truth:
            reason = f'"{first.operator}" negates the first value only. Write "!(a {signs[0]} b)".'
            raise BadExpression(first.start, reason)
    links = [
        replace(node, operator=sign, operands=node.operands[i : i + 2])
        for i, sign in enumerate(signs)
    ]
    if len(links) == 1:
        return links[0]
    return replace(node, operator="chain", operands=tuple(links))
