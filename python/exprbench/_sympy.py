"""From SymPy's trees to a list of nodes. Its printed text would not do: that rounds floats, and trusts names."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial, reduce
from typing import Any, TypeAlias

from . import _core

Tree: TypeAlias = Any
# A number, a name, or a function of our language followed by the places of its operands.
Node: TypeAlias = int | float | str | tuple[Any, ...]

MOST_SUMMED_TERMS = 10_000
# SymPy takes time for each path to a shared part when it sorts, so a larger tree keeps the order that it has.
MOST_SORTED_NODES = 2_000
# In a text these are constants, unless they are declared. A symbol of such a name never is.
CONSTANTS = set(_core.constants())

_SAME_NAME = """
    sin cos tan cot sec csc asin acos atan acot asec acsc atan2 sinc sinh cosh tanh coth sech csch asinh acosh atanh
    acoth asech acsch exp log Abs sign floor ceiling frac Mod Min Max Heaviside DiracDelta re arg conjugate erf erfc
    erfinv gamma digamma beta binomial besselj bessely besseli besselk And Or Not ITE expm1 log1p exp2 log2 log10 fma
    hypot logaddexp logaddexp2 isnan isinf erfcinv lowergamma uppergamma betainc betainc_regularized elliptic_k Ei
    expint airyai airybi airyaiprime airybiprime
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
_WITH_BRANCH_CUT = """
    log log1p log2 log10 Sqrt arg atan2 asin acos atan acot asec acsc asinh acosh atanh acoth asech acsch
""".split()


class Unsupported(NotImplementedError):
    """Something that only SymPy can evaluate. The message names it."""


class Walker:
    """Lists each part of some trees once. Its methods give a node's place in `nodes`.

    `leaf` names a symbol or an item, and `names` has the trees that are inputs as a whole.
    """

    def __init__(self, leaf: Callable[[Tree], str], names: Mapping[Tree, str]) -> None:
        self.nodes: list[Node] = []
        self._leaf, self._names = leaf, names
        self._places: dict[Tree, int] = {}
        # Below a function with a branch cut, the sign of a zero picks the side. So there the operations are those that
        # SymPy would print, and in its order. These places have that order.
        self._is_below_cut = False
        self._places_in_order: dict[Tree, int] = {}
        self._sizes: dict[Tree, int] = {}
        self._searched: dict[tuple[Tree, str], bool] = {}
        self._matrices: dict[Tree, Tree] = {}

    def place(self, tree: Tree) -> int:
        places = self._places_in_order if self._is_below_cut else self._places
        place = places.get(tree)
        if place is None:
            name = self._names.get(tree)
            place = places[tree] = self._places[tree] = self._add(name) if name else self._translate(tree)
        return place

    def number(self, value: complex) -> int:
        """An integer of up to 64 bits keeps its digits."""
        if isinstance(value, complex):
            return self._apply("complex", self.number(value.real), self.number(value.imag))
        if isinstance(value, int) and abs(value) < 2**64:
            return self._apply("neg", self._add(-value)) if value < 0 else self._add(int(value))
        is_huge = isinstance(value, int) and abs(value) >= 2**1024
        return self._add((math.inf if value > 0 else -math.inf) if is_huge else float(value))

    def _add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _apply(self, function: str, *operands: int) -> int:
        return self._add((function, *operands))

    def _call(self, function: str, *arguments: Tree) -> int:
        return self._add((function, *map(self.place, arguments)))

    def _folded(self, function: str, operands: Iterable[int]) -> int:
        return reduce(partial(self._apply, function), operands)

    def _translate(self, tree: Tree) -> int:
        if tree.is_Matrix:
            raise Unsupported(f"a matrix inside an expression, `{shortened(tree)}`")
        if tree.is_Symbol or tree.is_Indexed:
            return self._add(self._leaf(tree))
        if tree.is_Number or tree.is_NumberSymbol:
            return self.number(int(tree) if tree.is_Integer else float(tree))
        if tree.is_Add:
            return self._sum(tree)
        if tree.is_Mul:
            return self._product(tree)
        if tree.is_Pow:
            return self._power(*tree.args)
        name = type(tree).__name__
        # A class of the user's may have any name.
        if str(type(tree).__module__).startswith("sympy."):
            was_below_cut, self._is_below_cut = self._is_below_cut, self._is_below_cut or name in _WITH_BRANCH_CUT
            place = self._special(name, tree)
            if place is None and name in _CALLS:
                place = self._call(_CALLS[name], *tree.args)
            self._is_below_cut = was_below_cut
            if place is not None:
                return place
        raise Unsupported(f"`{shortened(tree)}`")

    def _keeps_order(self, tree: Tree) -> bool:
        return self._is_below_cut and self._size(tree) <= MOST_SORTED_NODES

    def _size(self, tree: Tree) -> int:
        if tree not in self._sizes:
            self._sizes[tree] = 1 + sum(map(self._size, tree.args))
        return self._sizes[tree]

    def _sum(self, tree: Tree) -> int:
        """A negative term is subtracted. Where the order is free it comes last, which spares a negation."""
        negative = set(filter(self._is_negative, tree.args))
        # Sorting is slow, and without a subtraction no order changes the sign of a zero.
        is_sorted = negative and self._keeps_order(tree)
        terms = tree.as_ordered_terms() if is_sorted else sorted(tree.args, key=negative.__contains__)
        total = self.place(terms[0])
        for term in terms[1:]:
            if term in negative:
                total = self._apply("-", total, self._product(term, -1) if term.is_Mul else self.place(-term))
            else:
                total = self._apply("+", total, self.place(term))
        return total

    def _is_negative(self, term: Tree) -> bool:
        coefficient = term.args[0] if term.is_Mul and term not in self._names else term
        return bool(coefficient.is_Number and coefficient.is_negative)

    def _product(self, tree: Tree, sign: int = 1) -> int:
        """A coefficient comes first, as in SymPy. Where the order is free, one that rounds nothing comes last, as does
        the sign, so that more is shared."""
        above, below, scale = [], [], sign
        for factor in tree.as_ordered_factors() if len(tree.args) > 2 and self._keeps_order(tree) else tree.args:
            if factor.is_Integer and abs(scale * factor.p) in ((1,) if self._is_below_cut else (1, 2, 4, 8, 16)):
                scale *= factor.p
            elif factor.is_Pow and factor.exp.is_Rational and factor.exp.p < 0 and factor not in self._names:
                below.append(self._power(factor.base, -factor.exp))
            elif factor.is_Number and factor.is_negative:
                above.append(self.place(-factor))
                scale = -scale
            else:
                above.append(self.place(factor))
        above = above or [self.number(1)]
        if self._is_below_cut and scale < 0:
            above[0], scale = self._apply("neg", above[0]), -scale
        product = self._folded("*", above)
        product = self._apply("/", product, self._folded("*", below)) if below else product
        product = product if abs(scale) == 1 else self._apply("*", product, self.number(abs(scale)))
        return product if scale > 0 else self._apply("neg", product)

    def _power(self, base: Tree, exponent: Tree) -> int:
        was_below_cut, self._is_below_cut = self._is_below_cut, self._is_below_cut or not exponent.is_Integer
        place, self._is_below_cut = self.place(base), was_below_cut
        if exponent.is_Rational and abs(exponent.p) == 1 and exponent.q <= 2:
            root = place if exponent.q == 1 else self._apply("sqrt", place)
            return root if exponent.p > 0 else self._apply("/", self.number(1), root)
        if exponent.is_Rational and exponent.q > 1 and base.is_number and base.is_negative:
            place = self._apply("+", place, self.number(0j))
        return self._apply("pow", place, self.place(exponent))

    def _special(self, name: str, tree: Tree) -> int | None:
        sympy, args = sys.modules["sympy"], tree.args
        match name:
            case "BooleanTrue" | "BooleanFalse":
                return self.number(int(bool(tree)))
            case "ImaginaryUnit":
                return self.number(1j)
            case "im" | "re" | "arg" if self._calls(args[0], "LambertW"):
                raise Unsupported("`LambertW` where it is complex")
            case "atan2" if self._calls(args[0], "im"):
                # A real number's imaginary part is a zero without a sign, which decides the side of the cut.
                return self._apply("atan2", self._apply("+", self.place(args[0]), self.number(0)), self.place(args[1]))
            case "Piecewise":
                return self._call("Piecewise", *(part for piece in args for part in piece.args))
            case "Implies":
                return self._apply("Or", self._call("Not", args[0]), self.place(args[1]))
            case "Xor":
                return self._folded("Xor", map(self.place, args))
            case "Equivalent":
                return self.place(tree.to_nnf(False))
            case "Contains" if type(args[1]).__name__ in ("Interval", "Union", "FiniteSet"):
                return self.place(args[1].as_relational(args[0]))
            case "cosm1":
                sine = self._apply("sin", self._apply("/", self.place(args[0]), self.number(2)))
                return self._apply("*", self._apply("square", sine), self.number(-2))
            case "LambertW" if len(args) == 1 or args[1] in (0, -1):
                return self._call("LambertW", *args)
            case "polygamma" if args[0].is_Integer and 0 <= args[0] <= 200:
                return self._call("polygamma", *args)
            case "harmonic" if len(args) == 1 or args[1] == 1:
                return self.place(sympy.digamma(args[0] + 1, evaluate=False) + sympy.EulerGamma)
            case "jn" | "yn" if not args[0].is_integer:
                return self._spherical(name, *args)
            case "elliptic_e" if len(args) == 1:
                return self._call("ellipe", *args)
            case "Sum" | "Product":
                terms = list(map(self.place, _terms(tree))) or [self.number(int(name == "Product"))]
                return self._folded("+" if name == "Sum" else "*", terms)
            case "MatrixElement" if tree.parent.is_symbol:
                return self._add(self._leaf(tree))
            case "MatrixElement":
                return self.place(self.explicit(tree.parent)[tree.i, tree.j])
            case "Trace":
                return self.place(self.explicit(args[0]).trace())
        return None

    def _spherical(self, name: str, order: Tree, argument: Tree) -> int:
        """Our language's functions take whole orders, and SymPy's any."""
        n, x = self.place(order), self.place(argument)
        size = self._apply("sqrt", self._apply("/", self.number(math.pi / 2), x))
        cylindrical = self._apply(f"bessel{name[0]}", self._apply("+", n, self.number(0.5)), x)
        is_whole = self._apply("Eq", n, self._apply("floor", n))
        return self._apply("where", is_whole, self._apply(_CALLS[name], n, x), self._apply("*", size, cylindrical))

    def _calls(self, tree: Tree, name: str) -> bool:
        """SymPy's own `has` would visit a shared part once for each path to it."""
        if (tree, name) not in self._searched:
            self._searched[tree, name] = type(tree).__name__ == name or any(self._calls(one, name) for one in tree.args)
        return self._searched[tree, name]

    def explicit(self, matrix: Tree) -> Tree:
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

    def _raised(self, base: Tree, exponent: int) -> Tree:
        if exponent < 2:
            return base if exponent else base.eye(base.rows)
        root = self._raised(base, exponent // 2)
        square = self._times(root, root)
        return self._times(square, base) if exponent % 2 else square

    def _times(self, left: Tree, right: Tree) -> Tree:
        """Each entry of the product is a new symbol, which stands for its node."""

        def symbol(entry: Tree) -> Tree:
            if entry.is_Atom:
                return entry
            stand_in = sys.modules["sympy"].Dummy()
            self._places[stand_in] = self._places_in_order[stand_in] = self.place(entry)
            return stand_in

        return (left * right).applyfunc(symbol)


def _terms(tree: Tree) -> Iterator[Tree]:
    """Of a sum or a product, over its outermost index."""
    import sympy

    *inner, (index, low, high) = tree.limits
    counts = [last - first + 1 for _, first, last in tree.limits]
    if not (low.is_Integer and high.is_Integer):
        raise Unsupported(f"a sum or product whose limits are not fixed, `{shortened(tree)}`")
    if math.prod(int(count) if count.is_Integer else int(counts[-1]) for count in counts) > MOST_SUMMED_TERMS:
        raise Unsupported(f"a sum or product of more than {MOST_SUMMED_TERMS:,} terms")
    term = type(tree)(tree.function, *inner) if inner else tree.function
    # Only `subs` knows of an inner sum that has the same index, but it is slow.
    is_nested = term.has(sympy.Sum, sympy.Product)
    for value in map(sympy.Integer, range(int(low), int(high) + 1)):
        try:
            yield term.subs(index, value) if is_nested else term.xreplace({index: value})
        except (ArithmeticError, TypeError, ValueError):
            raise Unsupported(f"`{shortened(tree)}`, whose term for {index} = {value} is undefined") from None


def shortened(tree: object) -> str:
    text = str(tree)
    return text if len(text) <= 60 else text[:60] + "…"


def is_expression(value: object) -> bool:
    return "sympy" in sys.modules and isinstance(value, sys.modules["sympy"].Basic)


def quoted(name: object) -> str:
    return "`{}`".format(str(name).replace("`", "``"))


class NamedWalker(Walker):
    """For formulas that keep their symbols' names. `q(t)` and its derivatives count as symbols."""

    def __init__(self) -> None:
        self.symbols: dict[str, Tree] = {}
        super().__init__(self._name, {})

    def read(self, formula: object) -> int:
        """The place of a number, or of a SymPy expression."""
        if isinstance(formula, int | float | complex):
            return self.number(formula)
        if not is_expression(formula):
            raise TypeError(f"a formula is a text or a SymPy expression, not {type(formula).__name__}")
        try:
            return self.place(formula)
        except Unsupported as cause:
            raise Unsupported(f"exprbench cannot evaluate {cause}") from None

    def redefine(self, name: str | None) -> None:
        """From now on the name stands for a formula, so what was made of its symbol cannot be shared."""
        if name in self.symbols:
            self._places, self._places_in_order, self._matrices = {}, {}, {}

    def _name(self, tree: Tree) -> str:
        if self.symbols.setdefault(str(tree), tree) != tree and getattr(tree, "is_Dummy", False):
            raise Unsupported(f"two symbols that are both named `{tree}`")
        return str(tree)

    def _translate(self, tree: Tree) -> int:
        if type(tree) in (sys.modules["sympy"].factorial, sys.modules["sympy"].loggamma):
            # Only `lambdify` must follow SciPy below zero, where these differ from SymPy's own values.
            return self._call(type(tree).__name__, tree.args[0])
        function = tree.expr if tree.is_Derivative else tree
        is_unknown = isinstance(function, sys.modules["sympy.core.function"].AppliedUndef)
        if is_unknown and not hasattr(function, "_imp_") and all(one.is_Symbol for one in function.args):
            return self._add(self._name(tree))
        return super()._translate(tree)


def read(formula: object) -> tuple[str, set[str]]:
    """For those who show a formula: a text as it is, or a SymPy expression's text, with its symbols' names."""
    if isinstance(formula, str):
        return formula, set()
    walker = NamedWalker()
    root = walker.read(formula)
    return _core.printed(walker.nodes, root), set(walker.symbols)


def listed(formulas: Any) -> list[Any]:
    """One formula, or a list or a matrix of them."""
    if hasattr(formulas, "flat") and getattr(formulas, "is_Matrix", False):
        return list(formulas.flat())
    return list(formulas) if isinstance(formulas, Iterable) and not isinstance(formulas, str) else [formulas]
