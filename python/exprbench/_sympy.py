"""From SymPy's trees to formulas. Its printed text would not do: that rounds floats, and trusts names."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, TypeAlias

from . import _core

Node: TypeAlias = Any

# A longer text gets a name, so that a tree which shares its parts is not written out.
LONGEST_TEXT = 200
MOST_SUMMED_TERMS = 10_000
# In a text these are constants, unless they are declared. A symbol of such a name never is.
CONSTANTS = set(_core.constants())

_SAME_NAME = """
    sin cos tan cot sec csc asin acos atan acot asec acsc atan2 sinc sinh cosh tanh coth sech csch asinh acosh atanh
    acoth asech acsch exp log Abs sign floor ceiling frac Mod Min Max Heaviside DiracDelta re arg conjugate erf erfc
    erfinv gamma digamma beta binomial besselj bessely besseli besselk And Or Not ITE expm1 log1p exp2 log2 log10 fma
    hypot logaddexp logaddexp2 isnan isinf erfcinv lowergamma uppergamma betainc betainc_regularized elliptic_k Ei
    airyai airybi airyaiprime airybiprime
"""
# As SymPy's `lambdify` has them on SciPy.
_CALLS = {name: name for name in _SAME_NAME.split()} | {
    "im": "imag",
    "Equality": "Eq",
    "Unequality": "Ne",
    "StrictLessThan": "Lt",
    "LessThan": "Le",
    "StrictGreaterThan": "Gt",
    "GreaterThan": "Ge",
    "KroneckerDelta": "Eq",
    "loggamma": "gammaln",
    "factorial": "factorial_or_zero",
    "jn": "spherical_jn",
    "yn": "spherical_yn",
    "Sqrt": "sqrt",
    "Cbrt": "cbrt",
    "UnevaluatedExpr": "positive",
    "maximum": "max",
    "minimum": "min",
}
_TEMPLATES = {
    "BooleanTrue": "1",
    "BooleanFalse": "0",
    "Implies": "Or(Not({0}), {1})",
    "ImaginaryUnit": "1j",
    "cosm1": "(-(2*sin({0}/2)**2))",
}


class Unsupported(NotImplementedError):
    """Something that only SymPy can evaluate. The message names it."""


def number(value: complex) -> str:
    """An integer of up to 64 bits keeps its digits."""
    if isinstance(value, complex):
        return f"complex({number(value.real)}, {number(value.imag)})"
    if not (isinstance(value, int) and 2**53 < abs(value) < 2**64):
        value = float(value) if abs(value) < 2**1024 else math.inf if value > 0 else -math.inf if value < 0 else value
    text = repr(abs(value)) if math.isfinite(value) else f"np.{abs(value)}"
    return f"(-{text})" if math.copysign(1, value) < 0 else text


class Walker:
    """Each text that it gives can stand as an operand of any operator. One that starts with `(-` is a negation."""

    def __init__(self, leaf: Callable[[Node], str], known: dict[Node, str], longest: float = LONGEST_TEXT) -> None:
        self.definitions: list[tuple[str, str]] = []
        self._leaf, self._texts, self._longest = leaf, known, longest
        self._searched: dict[tuple[Node, str], bool] = {}
        self._matrices: dict[Node, Node] = {}

    def text(self, node: Node) -> str:
        text = self._texts.get(node)
        if text is None:
            text = self._translate(node)
            if len(text) > self._longest:
                self.definitions.append((f"t{len(self.definitions)}", text))
                text = self.definitions[-1][0]
            self._texts[node] = text
        return text

    def _translate(self, node: Node) -> str:
        if node.is_Matrix:
            raise Unsupported(f"a matrix inside an expression, `{shortened(node)}`")
        if node.is_Symbol or node.is_Indexed:
            return self._leaf(node)
        if node.is_Number or node.is_NumberSymbol:
            return number(int(node) if node.is_Integer else float(node))
        if node.is_Add:
            return self._sum(node.args)
        if node.is_Mul:
            return self._product(node.args)
        if node.is_Pow:
            return self._power(*node.args)
        name = type(node).__name__
        # A class of the user's may have any name.
        if str(type(node).__module__).startswith("sympy."):
            if text := self._special(name, node):
                return text
            if name in _CALLS:
                return f"{_CALLS[name]}({', '.join(map(self.text, node.args))})"
            if name in _TEMPLATES:
                return _TEMPLATES[name].format(*map(self.text, node.args))
        raise Unsupported(f"`{shortened(node)}`")

    def _sum(self, terms: Sequence[Node]) -> str:
        first, *rest = sorted(map(self.text, terms), key=lambda text: text.startswith("(-"))
        return f"({first}{''.join(f' - {text[2:-1]}' if text.startswith('(-') else f' + {text}' for text in rest)})"

    def _product(self, factors: Sequence[Node]) -> str:
        """A coefficient comes first, as in SymPy. One that rounds nothing comes last, so that more is shared."""
        above, below, scale = [], [], 1
        for factor in factors:
            if factor.is_Integer and abs(scale * factor.p) in (1, 2, 4, 8, 16):
                scale *= factor.p
            elif factor.is_Pow and factor.exp.is_Rational and factor.exp.p < 0 and factor not in self._texts:
                below.append(self._power(factor.base, -factor.exp))
            elif factor.is_Number and factor.is_negative:
                above.append(self.text(-factor))
                scale = -scale
            else:
                above.append(self.text(factor))
        text = "*".join(above or ["1"]) + (f"/({'*'.join(below)})" if below else "")
        text = f"({text})" if abs(scale) == 1 else f"({text}*{abs(scale)})"
        return text if scale > 0 else f"(-{text})"

    def _power(self, base: Node, exponent: Node) -> str:
        text = self.text(base)
        if exponent.is_Rational:
            if template := {(1, 1): "{}", (-1, 1): "(1/{})", (1, 2): "sqrt({})", (-1, 2): "(1/sqrt({}))"}.get(
                (exponent.p, exponent.q)
            ):
                return template.format(text)
            if exponent.q > 1 and base.is_number and base.is_negative:
                text = f"({text} + 0j)"
        return f"({text}**{self.text(exponent)})"

    def _special(self, name: str, node: Node) -> str | None:
        args = node.args
        match name:
            case "im" | "re" | "arg" if self._calls(args[0], "LambertW"):
                raise Unsupported("`LambertW` where it is complex")
            case "atan2" if self._calls(args[0], "im"):
                # A real number's imaginary part is a zero without a sign, which decides the side of the cut.
                return f"atan2({self.text(args[0])} + 0, {self.text(args[1])})"
            case "Piecewise":
                return f"Piecewise({', '.join(f'({self.text(value)}, {self.text(test)})' for value, test in args)})"
            case "Xor":
                return f"(({' + '.join(f'Ne({self.text(one)}, 0)' for one in args)}) % 2)"
            case "Equivalent":
                return self.text(node.to_nnf(False))
            case "Contains" if type(args[1]).__name__ in ("Interval", "Union", "FiniteSet"):
                return self.text(args[1].as_relational(args[0]))
            case "LambertW" if len(args) == 1 or args[1] in (0, -1):
                return f"LambertW({', '.join(map(self.text, args))})"
            case "polygamma" if args[0].is_Integer and 0 <= args[0] <= 200:
                return f"polygamma({args[0]}, {self.text(args[1])})"
            case "jn" | "yn" | "expint" if not (args[0].is_integer and args[0].is_nonnegative):
                raise Unsupported(f"`{shortened(node)}`, whose order may be negative or not whole")
            case "expint":
                return f"expn({self.text(args[0])}, {self.text(args[1])})"
            case "elliptic_e" if len(args) == 1:
                return f"ellipe({self.text(args[0])})"
            case "Sum" | "Product":
                symbol, nothing = (" + ", "0") if name == "Sum" else ("*", "1")
                return f"({symbol.join(map(self.text, _terms(node))) or nothing})"
            case "MatrixElement" if node.parent.is_symbol:
                return self._leaf(node)
            case "MatrixElement":
                return self.text(self.explicit(node.parent)[node.i, node.j])
            case "Trace":
                return self.text(self.explicit(args[0]).trace())
        return None

    def _calls(self, node: Node, name: str) -> bool:
        """SymPy's own `has` would visit a shared part once for each path to it."""
        if (node, name) not in self._searched:
            self._searched[node, name] = type(node).__name__ == name or any(self._calls(one, name) for one in node.args)
        return self._searched[node, name]

    def explicit(self, matrix: Node) -> Node:
        """With an expression for each entry. Products are taken in pairs, or an entry would list every path in them."""
        import sympy

        if isinstance(matrix, sympy.MatrixBase):
            return matrix
        if matrix in self._matrices:
            return self._matrices[matrix]
        is_inverse = isinstance(matrix, sympy.MatPow) and not (matrix.exp.is_Integer and matrix.exp >= 0)
        # For large ones, NumPy's own products are better than one expression for each entry.
        if is_inverse or not all(sympy.S(length).is_Integer and length <= 12 for length in matrix.shape):
            raise Unsupported(f"the matrix `{shortened(matrix)}`, which is inverted, large or of no fixed size")
        if isinstance(matrix, sympy.MatPow):
            entries = self._raised(self.explicit(matrix.base), int(matrix.exp))
        elif isinstance(matrix, sympy.MatMul):
            scale, factors = matrix.as_coeff_matrices()
            entries = scale * reduce(self._times, map(self.explicit, factors))
        else:
            parts = {part: self.explicit(part) for part in matrix.args if isinstance(part, sympy.MatrixExpr)}
            try:
                entries = matrix.xreplace(parts).as_explicit()
            except (NotImplementedError, AttributeError, TypeError, ValueError):
                raise Unsupported(f"the matrix `{shortened(matrix)}`") from None
        self._matrices[matrix] = entries = sympy.ImmutableMatrix(entries)
        return entries

    def _raised(self, base: Node, exponent: int) -> Node:
        if exponent < 2:
            return base if exponent else base.eye(base.rows)
        root = self._raised(base, exponent // 2)
        square = self._times(root, root)
        return self._times(square, base) if exponent % 2 else square

    def _times(self, left: Node, right: Node) -> Node:
        """Each entry of the product is a new symbol, which stands for its text."""

        def symbol(entry: Node) -> Node:
            if entry.is_Atom:
                return entry
            self._texts[stand_in := sys.modules["sympy"].Dummy()] = self.text(entry)
            return stand_in

        return (left * right).applyfunc(symbol)


def _terms(node: Node) -> Iterator[Node]:
    """Of a sum or a product, over its outermost index."""
    import sympy

    *inner, (index, low, high) = node.limits
    counts = [last - first + 1 for _, first, last in node.limits]
    if not (low.is_Integer and high.is_Integer):
        raise Unsupported(f"a sum or product whose limits are not fixed, `{shortened(node)}`")
    if math.prod(int(count) if count.is_Integer else int(counts[-1]) for count in counts) > MOST_SUMMED_TERMS:
        raise Unsupported(f"a sum or product of more than {MOST_SUMMED_TERMS:,} terms")
    term = type(node)(node.function, *inner) if inner else node.function
    # Only `subs` knows of an inner sum that has the same index, but it is slow.
    is_nested = term.has(sympy.Sum, sympy.Product)
    for value in map(sympy.Integer, range(int(low), int(high) + 1)):
        try:
            yield term.subs(index, value) if is_nested else term.xreplace({index: value})
        except (ArithmeticError, TypeError, ValueError):
            raise Unsupported(f"`{shortened(node)}`, whose term for {index} = {value} is undefined") from None


def shortened(node: object) -> str:
    text = str(node)
    return text if len(text) <= 60 else text[:60] + "…"


def is_expression(value: object) -> bool:
    return "sympy" in sys.modules and isinstance(value, sys.modules["sympy"].Basic)


def quoted(name: object) -> str:
    return "`{}`".format(str(name).replace("`", "``"))


class _Named(Walker):
    """For a formula that keeps its symbols' names. `q(t)` and its derivatives count as symbols."""

    def __init__(self) -> None:
        self.symbols: dict[str, Node] = {}
        super().__init__(self._name, {}, math.inf)

    def _name(self, node: Node) -> str:
        if self.symbols.setdefault(str(node), node) != node and getattr(node, "is_Dummy", False):
            raise Unsupported(f"two symbols that are both named `{node}`")
        return quoted(node)

    def _translate(self, node: Node) -> str:
        if type(node) in (sys.modules["sympy"].factorial, sys.modules["sympy"].loggamma):
            # Only `lambdify` must follow SciPy below zero, where these differ from SymPy's own values.
            return f"{type(node).__name__}({self.text(node.args[0])})"
        function = node.expr if node.is_Derivative else node
        is_unknown = isinstance(function, sys.modules["sympy.core.function"].AppliedUndef) and not hasattr(
            function, "_imp_"
        )
        return (
            self._name(node) if is_unknown and all(one.is_Symbol for one in function.args) else super()._translate(node)
        )


def read(formula: object) -> tuple[str, set[str]]:
    """A text as it is, or a SymPy expression as a text, with its symbols' names."""
    if isinstance(formula, str):
        return formula, set()
    if isinstance(formula, int | float | complex):
        return number(formula), set()
    if not is_expression(formula):
        raise TypeError(f"a formula is a text or a SymPy expression, not {type(formula).__name__}")
    walker = _Named()
    try:
        return walker.text(formula), set(walker.symbols)
    except Unsupported as cause:
        raise Unsupported(f"exprbench cannot evaluate {cause}") from None


def listed(formulas: Any) -> list[Any]:
    """One formula, or a list or a matrix of them."""
    if hasattr(formulas, "flat") and getattr(formulas, "is_Matrix", False):
        return list(formulas.flat())
    return list(formulas) if isinstance(formulas, Iterable) and not isinstance(formulas, str) else [formulas]
