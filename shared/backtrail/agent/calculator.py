"""The agent's calculator: exact arithmetic on numbers, and nothing else."""

import ast
import operator
import re
from collections.abc import Callable
from fractions import Fraction

from backtrail.records.trajectory import Style
from backtrail.text.figures import figures, unfounded_figure
from backtrail.text.support import absent_figure

MAX_CHARACTERS = 200
_OPERATORS: dict[type[ast.AST], Callable[[Fraction, Fraction], Fraction]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_CONSTANTS = {1, 2, 3, 4, 12, 100, 365, 1000, 1_000_000}


def calculate(expression: str) -> str:
    """To four places. Raises `ValueError` for anything but numbers, + - * / and brackets."""
    plain = re.sub(r"(?<=\d),(?=\d{3})|\$", "", expression).strip()
    if len(plain) > MAX_CHARACTERS or not re.fullmatch(r"[0-9.+\-*/() ]+", plain):
        raise ValueError("use only numbers, + - * / and brackets")
    try:
        result = round(_value(ast.parse(plain, mode="eval").body, plain) * 10_000)
    except (SyntaxError, ZeroDivisionError) as error:
        raise ValueError("it is incomplete, or divides by zero") from error
    whole, places = divmod(abs(result), 10_000)
    return f"{'-' * (result < 0)}{whole}.{places:04}".rstrip("0").rstrip(".")


def figure_check(style: Style | None) -> Callable[[str, str], str | None]:
    """An agent with a calculator may state what follows from its evidence. Any other, only what stands there."""
    return unfounded_figure if style and style.calculator else absent_figure


def unseen_operand(expression: str, seen: str) -> str | None:
    """A number that is neither a usual constant nor in what the agent has read."""
    known = {abs(figure.value) for figure in figures(seen)} | _CONSTANTS
    return next((figure.text for figure in figures(expression) if abs(figure.value) not in known), None)


def _value(node: ast.expr, text: str) -> Fraction:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return Fraction(text[node.col_offset : node.end_col_offset])
    if isinstance(node, ast.UnaryOp):
        return _value(node.operand, text) * (-1 if isinstance(node.op, ast.USub) else 1)
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_value(node.left, text), _value(node.right, text))
    raise ValueError("use only numbers, + - * / and brackets")
