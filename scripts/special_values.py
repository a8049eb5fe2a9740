#!/usr/bin/env python3
"""Print mpmath's values of the special functions, for tests/accuracy/special.rs.

python3 scripts/special_values.py > tests/data/special.tsv
"""

import argparse
import random
from collections.abc import Callable
from functools import partial
from typing import Any

import mpmath as mp

# Each formula, its function and the range of x.
CASES: list[tuple[str, Callable[[Any], Any], float, float]] = [
    ("gamma(x)", mp.gamma, -20, 170),
    ("factorial(x)", mp.factorial, 0, 30),
    ("loggamma(x)", mp.loggamma, 0, 1000),
    ("digamma(x)", mp.digamma, -20, 100),
    ("polygamma(1, x)", partial(mp.polygamma, 1), 0, 100),
    ("beta(x, 2.5)", partial(mp.beta, 2.5), 0, 100),
    ("binomial(x, 7)", lambda x: mp.binomial(x, 7), 7, 100),
    ("erfinv(x)", mp.erfinv, -1, 1),
    ("LambertW(x)", mp.lambertw, -0.36, 100),
    ("LambertW(x, -1)", partial(mp.lambertw, k=-1), -0.36, 0),
    *(
        (f"bessel{kind}({order}, x)", partial(getattr(mp, f"bessel{kind}"), order), 0, 100)
        for kind in "jyik"
        for order in (0, 1, 5)
    ),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=20, help="for each formula")
    points, generator = parser.parse_args().points, random.Random(1)
    mp.mp.dps = 30
    for formula, function, low, high in CASES:
        for index in range(points):
            # Every other point is nearer the low end.
            x = low + (high - low) * generator.random() ** (1 + 3 * (index % 2))
            print(formula, x, float(mp.re(function(mp.mpf(x)))), sep="\t")


if __name__ == "__main__":
    main()
