"""Arithmetic without `eval`."""

import ast
import math
import operator
from collections.abc import Callable

_OPERATORS: dict[type[ast.operator], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def compute(expression: str) -> float:
    value = _value_of(ast.parse(expression.strip(), mode="eval").body)
    if not math.isfinite(value):
        raise OverflowError("The result is too large.")
    return round(value, 10)


def _value_of(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return number
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_value_of(operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value_of(left), _value_of(right))
    raise ValueError(f"Only numbers, + - * / and brackets are allowed, not {ast.unparse(node)}.")
