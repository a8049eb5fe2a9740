#!/usr/bin/env python3
"""Print mpmath's values of the special functions, for tests/accuracy/special.rs.

python3 scripts/special_values.py > tests/data/special.tsv
"""

import argparse
import math
import random
import struct
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import mpmath as mp

Draw = Callable[[], float]
RANDOM = random.Random(1)


def between(low: float, high: float) -> Draw:
    return lambda: low + (high - low) * RANDOM.random() ** RANDOM.choice([1, 4])


def sizes(lowest: float = -1074, highest: float = 1023, sign: float = 1, offset: float = 0) -> Draw:
    """With an even chance for each exponent of two, half of the time within those of float32."""
    ends = [(lowest, highest), (max(lowest, -126), min(highest, 127))]
    return lambda: offset + sign * 2 ** RANDOM.uniform(*RANDOM.choice(ends))


def beside_poles() -> float:
    return -RANDOM.randrange(25) + RANDOM.choice([-1, 1]) * 2 ** RANDOM.uniform(-45, -1)


class Case(NamedTuple):
    formula: str
    function: Callable[..., Any]
    xs: list[Draw]
    ys: list[Draw] | None = None
    # Near a zero, the size that the error is relative to.
    least: Callable[..., Any] = lambda *_: 0


def erfcx(z: Any) -> Any:
    """Far out, mpmath's own would need as many digits as the exponent has."""
    if abs(z) < 30:
        return mp.exp(z * z) * mp.erfc(z)
    series = sum(mp.fac2(2 * k - 1) / (-2 * z * z) ** k for k in range(20)) / (z * mp.sqrt(mp.pi))
    return series + (2 * mp.exp(z * z) if mp.re(z) < 0 else 0)


def log_ndtr(x: Any) -> Any:
    scaled = erfcx(abs(x) / mp.sqrt(2)) / 2
    return mp.log(scaled) - x * x / 2 if x < 0 else mp.log1p(-scaled * mp.exp(-x * x / 2))


def ndtri(p: Any) -> Any:
    if p > 0.01:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)
    return mp.findroot(lambda x: log_ndtr(x) - mp.log(p), -mp.sqrt(-2 * mp.log(p)))


def wofz(x: Any, y: Any) -> Any:
    with mp.workdps(450 if abs(x) < 30 and y >= 0 and min(abs(x), y) < 1e-15 else 70):
        return erfcx(mp.mpc(y, -x))


def wave(x: Any) -> Any:
    return 1 / mp.sqrt(abs(x)) if abs(x) > 1 else 0


def spherical(cylindrical: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    return lambda x: mp.sqrt(mp.pi / (2 * x)) * cylindrical(3.5, x)


def trigamma(x: Any) -> Any:
    return mp.polygamma(1, x) if x > 0 else (mp.pi / mp.sinpi(x)) ** 2 - mp.polygamma(1, 1 - x)


def digamma(x: Any) -> Any:
    return mp.digamma(x) if x > 0 else mp.digamma(1 - x) - mp.pi * mp.cospi(x) / mp.sinpi(x)


def lower_gamma(a: Any, x: Any) -> Any:
    return x**a / a * mp.hyp1f1(a, a + 1, -x)


ANY = [sizes(), sizes(sign=-1), between(0, 40), between(0, -40)]
GAMMAS = [sizes(), sizes(highest=50, sign=-1), between(0, 172), between(0, -180), beside_poles]
PLANE = [between(0, 30), between(0, -8), sizes(-60, 60), sizes(sign=-1)]
SHAPES = [between(0, 400), between(0, 5), between(0, -30)]
ENDS = [between(0, 3), between(0, 2_000), sizes(-100, 0)]
# Over their whole ranges.
VECTOR = [
    Case("gamma(x)", mp.gamma, [sizes(highest=7), sizes(highest=7, sign=-1), *GAMMAS[2:]]),
    Case("factorial(x)", mp.factorial, [between(0, 171)]),
    Case("gammaln(x)", lambda x: mp.re(mp.loggamma(x)), GAMMAS, least=lambda x: int(x < 0)),
    Case("digamma(x)", digamma, GAMMAS, least=lambda x: 1 + mp.log1p(max(-x, 0))),
    Case("polygamma(1, x)", trigamma, GAMMAS),
    Case("erfinv(x)", mp.erfinv, [between(-1, 1), sizes(highest=0), sizes(-53, 0, -1, 1)]),
    Case("ndtri(x)", ndtri, [between(0, 1), sizes(highest=0), sizes(-53, 0, -1, 1)]),
    Case("erfcx(x)", erfcx, [sizes(), between(0, 40), between(0, -27)]),
    Case("log_ndtr(x)", log_ndtr, ANY),
    Case("j0(x)", mp.j0, ANY, least=wave),
    Case("j1(x)", mp.j1, ANY, least=wave),
    Case("besseli(0, x)", partial(mp.besseli, 0), [sizes(highest=9), between(0, -714)]),
    Case("besseli(1, x)", partial(mp.besseli, 1), [sizes(highest=9), between(0, -714)]),
    Case("i0e(x)", lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), ANY),
    Case("i1e(x)", lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), ANY),
    Case("re(wofz(x + 1j*y))", lambda x, y: wofz(x, y).real, PLANE, [between(0, 8), sizes(), sizes(-60, 10)]),
    Case("im(wofz(x + 1j*y))", lambda x, y: wofz(x, y).imag, PLANE, [between(0, 8), sizes(), sizes(-60, 10)]),
    Case("abs(wofz(x - 1j*y))", lambda x, y: abs(wofz(x, -y)), PLANE[:2], [between(0, 26)], lambda *_: 1),
]
CALLED = [
    Case("beta(x, 2.5)", partial(mp.beta, 2.5), [between(0, 100)]),
    Case("betaln(x, 2.5)", lambda x: mp.log(mp.beta(x, 2.5)), [between(0, 100)], least=lambda _: 1),
    Case("binomial(x, 7)", lambda x: mp.binomial(x, 7), [between(7, 100)]),
    Case("gammainc(2.5, x)", lambda x: mp.gammainc(2.5, 0, x, True), [between(0.01, 20)]),
    Case("gammaincc(2.5, x)", lambda x: mp.gammainc(2.5, x, mp.inf, True), [between(0.01, 20)]),
    Case("betainc(2.5, 4, x)", lambda x: mp.betainc(2.5, 4, 0, x, True), [between(0.01, 1)]),
    Case("ellipk(x)", mp.ellipk, [between(1, -10)]),
    Case("ellipe(x)", mp.ellipe, [between(1, -10)]),
    Case("exp1(x)", mp.e1, [between(0, 100)]),
    Case("expi(x)", mp.ei, [between(0, 30), between(0, -30)], least=lambda x: int(x > 0)),
    Case("airyai(x)", mp.airyai, [between(-2, 2)]),
    Case("airybi(x)", mp.airybi, [between(-2, 2)], least=lambda _: 1),
    Case("spherical_jn(3, x)", spherical(mp.besselj), [between(0.1, 100)], least=lambda _: 0.1),
    Case("spherical_yn(3, x)", spherical(mp.bessely), [between(0.1, 100)], least=lambda _: 0.1),
    Case("LambertW(x)", mp.lambertw, [between(-0.36, 100)]),
    Case("LambertW(x, -1)", partial(mp.lambertw, k=-1), [between(-0.36, 0)]),
    *(
        Case(
            f"bessel{kind}({order}, x)",
            partial(getattr(mp, f"bessel{kind}"), order),
            [between(0, 100)],
            least=(lambda _: 0.1) if kind in "jy" else (lambda _: 0),
        )
        for kind, orders in [("j", [5]), ("y", [0, 1, 5]), ("i", [5]), ("k", [0, 1, 5])]
        for order in orders
    ),
    Case("lowergamma(x, y)", lower_gamma, SHAPES, ENDS),
    Case("uppergamma(x, y)", mp.gammainc, SHAPES, ENDS),
    Case("expint(x, y)", mp.expint, [between(0, 50)], ENDS),
]


def drawn(draws: list[Draw], is_single: bool) -> float:
    value = RANDOM.choice(draws)()
    return struct.unpack("f", struct.pack("f", value))[0] if is_single and 1e-37 < abs(value) < 1e38 else value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--points", type=int, default=12, help="for each called function, and four times that for others"
    )
    points, mp.mp.dps = parser.parse_args().points, 40
    for case in VECTOR + CALLED:
        for index in range(points * (4 if case in VECTOR else 1)):
            # Every other point is a float32, so that it serves both precisions.
            point = [drawn(draws, index % 2 == 1) for draws in (case.xs, case.ys) if draws]
            if point[0] <= 0 and point[0] == math.floor(point[0]):
                continue
            value = mp.re(case.function(*map(mp.mpf, point)))
            size = max(abs(value), case.least(*map(mp.mpf, point)), sys.float_info.min)
            if size < sys.float_info.max:
                print(case.formula, point[0], point[-1], float(value), f"{float(size):.3}", sep="\t")


if __name__ == "__main__":
    main()
