"""NumExpr's grammar and result types: from a text to a tree of operations, each with its kind."""

from __future__ import annotations

import ast
import enum
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Dtype


class Kind(enum.IntEnum):
    """An operation has the highest kind among its operands. So, unlike in NumPy, float32 outranks int64."""

    BOOL = 0
    INT = 1
    LONG = 2
    FLOAT = 3
    DOUBLE = 4
    COMPLEX = 5
    BYTES = 6

    @staticmethod
    def of(dtype: Dtype) -> Kind:
        match dtype.kind:
            case "i" | "u":
                return Kind.INT if np.can_cast(dtype, np.int32) else Kind.LONG
            case "f":
                return Kind.FLOAT if dtype.itemsize <= 4 else Kind.DOUBLE
            case "b" | "c" | "S":
                return {"b": Kind.BOOL, "c": Kind.COMPLEX, "S": Kind.BYTES}[dtype.kind]
        raise ValueError(f"a variable of type {dtype} cannot be evaluated")

    @property
    def dtype(self) -> Dtype:
        return np.dtype(("?", "i4", "i8", "f4", "f8", "c16", "S")[self])

    @property
    def is_integer(self) -> bool:
        return self in (Kind.INT, Kind.LONG)


class Term(NamedTuple):
    """`operation` is NumPy's name for it, `constant` or `variable`. `value` is a constant, a name or an axis."""

    operation: str
    kind: Kind
    operands: tuple[Term, ...] = ()
    value: Any = None


REDUCTIONS = ("sum", "prod", "min", "max")
COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
_OPERATORS: dict[type, tuple[str, Callable[..., Any]]] = {
    ast.Add: ("add", operator.add),
    ast.Sub: ("subtract", operator.sub),
    ast.Mult: ("multiply", operator.mul),
    ast.Div: ("divide", operator.truediv),
    ast.FloorDiv: ("floor_divide", operator.floordiv),
    ast.Mod: ("remainder", operator.mod),
    ast.Pow: ("power", operator.pow),
    ast.LShift: ("left_shift", operator.lshift),
    ast.RShift: ("right_shift", operator.rshift),
    ast.BitAnd: ("bitwise_and", operator.and_),
    ast.BitOr: ("bitwise_or", operator.or_),
    ast.BitXor: ("bitwise_xor", operator.xor),
    ast.Invert: ("invert", operator.invert),
    ast.USub: ("negative", operator.neg),
    ast.UAdd: ("copy", operator.pos),
    ast.Lt: ("less", operator.lt),
    ast.LtE: ("less_equal", operator.le),
    ast.Gt: ("greater", operator.gt),
    ast.GtE: ("greater_equal", operator.ge),
    ast.Eq: ("equal", operator.eq),
    ast.NotEq: ("not_equal", operator.ne),
}
_UNARY = "sqrt sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh log log1p log10 log2 exp expm1"
_TESTS = ("isnan", "isinf", "isfinite", "signbit")
# Each function's number of arguments, and the least kind of its result.
FUNCTIONS = {
    **dict.fromkeys([*_UNARY.split(), "abs", "ceil", "floor"], (1, Kind.FLOAT)),
    **dict.fromkeys(["fmod", "arctan2"], (2, Kind.FLOAT)),
    **dict.fromkeys(["round", "trunc", "sign", "real", "imag"], (1, Kind.DOUBLE)),
    **dict.fromkeys(["hypot", "nextafter", "copysign", "maximum", "minimum"], (2, Kind.DOUBLE)),
    **dict.fromkeys(["copy", "ones_like", *_TESTS], (1, Kind.BOOL)),
    "conj": (1, Kind.COMPLEX),
    "complex": (2, Kind.COMPLEX),
    "contains": (2, Kind.BOOL),
    "where": (3, Kind.BOOL),
}
_LONGEST_INTEGER_BITS = 1 << 16


def apply(operation: str, *values: Any) -> Any:
    """By NumPy."""
    match operation:
        case "contains":
            return np.char.find(*values) >= 0
        case "complex":
            return np.stack(np.broadcast_arrays(*map(np.real, values)), -1).astype(float).view(complex)[..., 0]
        case "power" if np.result_type(*values).kind == "i":
            base, exponent = values
            inverse = np.where(np.abs(base) == 1, base ** (exponent & 1), 0)
            return np.where(exponent < 0, inverse, base ** np.maximum(exponent, 0))
    return getattr(np, operation)(*values)


class Expression:
    """A parsed text, whose kinds are not yet known."""

    def __init__(self, text: str) -> None:
        self._text = text.lstrip(" \t")
        self._root = ast.parse(self._text, "<formula>", "eval").body
        nodes = list(ast.walk(self._root))
        for node in nodes:
            self._check(node)
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        self.names = sorted({node.id for node in nodes if isinstance(node, ast.Name) and node not in called})

    def _check(self, node: ast.AST) -> None:
        match node:
            case ast.BoolOp() | ast.UnaryOp(ast.Not()) | ast.IfExp() | ast.Compare(ops=[_, _, *_]):
                hint = "use `&`, `|`, `~` and `where`, with each comparison in brackets"
                raise TypeError(self._marked("Python's own logic does not work on arrays", node, hint))
            case ast.Call(ast.Name(name)) if name not in FUNCTIONS and name not in REDUCTIONS:
                import difflib

                guesses = difflib.get_close_matches(f"arc{name[1:]}" if name[0] == "a" else name, FUNCTIONS, 1)
                hint = f"did you mean `{guesses[0]}`?" if guesses else ""
                raise TypeError(self._marked(f"unknown function `{name}`", node.func, hint))
            case ast.Name(name) if not (name.startswith("__") and name.endswith("__")):
                pass
            case ast.Call(ast.Name()) | ast.Attribute(attr="real" | "imag") | ast.Constant():
                pass
            case ast.BinOp(op=op) | ast.UnaryOp(op=op) | ast.Compare(ops=[op]) if type(op) in _OPERATORS:
                pass
            case ast.expr():
                raise ValueError(self._marked("this is not part of NumExpr's language", node))

    def _marked(self, problem: str, node: ast.expr, hint: str = "") -> str:
        line = self._text.splitlines()[node.lineno - 1].encode()
        end = node.end_col_offset if node.end_lineno == node.lineno else len(line)
        before, marked = line[: node.col_offset].decode()[-60:], line[node.col_offset : end].decode()[:60]
        carets = " " * len(before) + "^" * len(marked)
        return f"{problem}\n  {before}{marked}{line[end:].decode()[:60]}\n  {carets}" + (
            f"\nhint: {hint}" if hint else ""
        )

    def typed(self, kinds: Mapping[str, Kind], optimization: str) -> Term:
        def term(node: ast.expr) -> Term:
            match node:
                case ast.Constant(value):
                    return _constant(value)
                case ast.Name(name):
                    return Term("variable", kinds[name], value=name)
                case ast.Attribute(value, part):
                    whole = term(value)
                    is_folded = isinstance(whole.value, np.generic)
                    return _constant(getattr(np.cdouble(whole.value), part)) if is_folded else _call(part, [whole])
                case ast.UnaryOp(op, operand):
                    return _operator(op, [term(operand)], optimization)
                case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                    return _operator(op, [term(left), term(right)], optimization)
                case ast.Call(ast.Name(name), [operand, *rest], keywords) if name in REDUCTIONS:
                    if node is not self._root:
                        raise RuntimeError(self._marked("a reduction must be the outermost operation", node.func))
                    axes = [*rest, *(keyword.value for keyword in keywords if keyword.arg == "axis")]
                    if len(axes) <= 1 and len(axes) == len(rest) + len(keywords):
                        is_whole = not axes or (isinstance(axes[0], ast.Constant) and axes[0].value is None)
                        return _reduction(name, term(operand), None if is_whole else term(axes[0]))
                case ast.Call(ast.Name("where"), [test, yes, no], []):
                    condition = term(test)
                    if condition.operation == "constant":
                        return term(yes if condition.value else no)
                    return _call("where", [condition, term(yes), term(no)])
                case ast.Call(ast.Name(name), operands, []) if (
                    name in FUNCTIONS and len(operands) == FUNCTIONS[name][0]
                ):
                    return _call(name, list(map(term, operands)))
            raise TypeError(self._marked("wrong arguments", node))

        return term(self._root)


def _constant(value: Any) -> Term:
    value = value.encode("ascii") if isinstance(value, str) else value
    if type(value) is int:
        return Term("constant", Kind.INT if -(2**31) <= value < 2**31 else Kind.LONG, value=value)
    if value is None or value is Ellipsis:
        raise TypeError(f"{value} is no number")
    return Term("constant", Kind.of(np.asarray(value).dtype), value=value)


def _common_kind(operands: list[Term]) -> Kind:
    kinds = {operand.kind for operand in operands}
    if Kind.BYTES in kinds and len(kinds) > 1:
        raise TypeError("strings can only be combined with strings")
    return max(kinds)


def _operator(op: ast.AST, operands: list[Term], optimization: str) -> Term:
    operation, in_python = _OPERATORS[type(op)]
    if all(operand.operation == "constant" for operand in operands):
        values = [operand.value for operand in operands]
        if operation in ("power", "left_shift") and all(type(value) is int for value in values):
            if values[0].bit_length() * values[1] > _LONGEST_INTEGER_BITS and abs(values[0]) > (operation == "power"):
                raise OverflowError("an integer constant is too large")
        return _constant(in_python(*values))
    kind = _common_kind(operands)
    if operation in COMPARISONS:
        return Term(operation, Kind.BOOL, tuple(operands))
    if operation == "divide" and kind < Kind.FLOAT:
        kind = Kind.DOUBLE
    elif operation == "power" and operands[1].operation == "constant":
        kind = _kind_of_power(operands[0].kind, operands[1], optimization)
    if kind == Kind.BOOL and operation == "power" and operands[1].operation == "constant" and operands[1].value:
        return operands[0]
    if kind == Kind.BOOL:
        operation = {"add": "bitwise_or", "multiply": "bitwise_and"}.get(operation, operation)
    is_logic = operation.startswith("bitwise") or operation == "invert"
    if operation.endswith("shift"):
        is_defined = kind.is_integer
    else:
        is_defined = kind <= Kind.LONG if is_logic else Kind.BOOL < kind < Kind.BYTES or operation == "copy"
    if not is_defined:
        hint = "\nhint: `&` and `|` bind tighter than a comparison, and the power is `**`" if is_logic else ""
        raise NotImplementedError(f"there is no {operation} of {kind.dtype}{hint}")
    return Term(operation, kind, tuple(operands))


def _kind_of_power(base: Kind, exponent: Term, optimization: str) -> Kind:
    """NumExpr multiplies small powers out, and their exponents then have no say in the kind."""
    power = exponent.value
    if base.is_integer and exponent.kind.is_integer and power < 0:
        raise ValueError("integers to negative integer powers are not allowed")
    is_multiplied_out = exponent.kind <= Kind.DOUBLE and {
        "aggressive": abs(power) <= 50 and 2 * power % 1 == 0,
        "moderate": power in (-1, 0, 0.5, 1, 2),
    }.get(optimization, False)
    if not is_multiplied_out:
        return max(base, exponent.kind)
    return Kind.DOUBLE if base < Kind.FLOAT and (power < 0 or power % 1) else base


def _call(name: str, operands: list[Term]) -> Term:
    if all(operand.operation == "constant" for operand in operands):
        with np.errstate(all="ignore"):
            return _constant(np.asarray(apply(name, *(operand.value for operand in operands)))[()])
    kind = _common_kind(operands)
    if (kind == Kind.BYTES) != (name == "contains") and name != "copy":
        raise NotImplementedError(f"there is no {name} of {kind.dtype}")
    if name == "where" and operands[0].kind != Kind.BOOL:
        raise NotImplementedError("the first argument of `where` must be a condition")
    if name in (*_TESTS, "contains"):
        kind = Kind.BOOL
    elif name in ("real", "imag") or (kind.is_integer and name not in ("copy", "ones_like", "round", "sign", "where")):
        kind = max(Kind.DOUBLE, FUNCTIONS[name][1])
    elif not kind.is_integer:
        kind = max(kind, FUNCTIONS[name][1])
    return Term(name, kind, tuple(operands))


def _reduction(name: str, operand: Term, axis: Term | None) -> Term:
    if axis is not None and (axis.operation != "constant" or not axis.kind.is_integer or axis.value < 0):
        raise ValueError(f"the axis of `{name}` must be a whole number of at least 0, or None")
    if operand.operation == "constant":
        return operand
    if operand.kind == Kind.BOOL:
        raise NotImplementedError(f"there is no {name} of bool")
    return Term(name, operand.kind, (operand,), axis and int(axis.value))
