"""Code with hooks does what it did without them. This needs only NumPy, so that each version of Python can run it."""

import argparse
import difflib
import dis
import fractions
import inspect
import pprint
import statistics
import textwrap
import traceback
import types

import numpy as np
import pytest

import exprbench as eb
from exprbench._trace.bytecode import rewritten

X = np.linspace(0.1, 3, 2_000)


def parts(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from parts(constant)


@pytest.mark.parametrize("module", [argparse, dis, textwrap])
def test_code_is_assembled_as_the_compiler_does(module):
    for code in parts(compile(inspect.getsource(module), "file", "exec")):
        copy = rewritten(code, lambda instruction, after: [instruction])
        assert (copy.co_code, copy.co_exceptiontable) == (code.co_code, code.co_exceptiontable)
        assert list(copy.co_positions()) == list(code.co_positions())


def parse_options(argparse):
    parser = argparse.ArgumentParser(prog="run", description="It runs. " * 30)
    parser.add_argument("-n", "--count", type=int, choices=range(5), default=1)
    parser.add_mutually_exclusive_group().add_argument("--fast", action="store_true")
    parser.add_subparsers(dest="step").add_parser("fit").add_argument("files", nargs="+")
    return vars(parser.parse_args("--cou 3 --fast fit a b".split())), parser.format_help()


TEXT = inspect.getsource(textwrap)[:3_000]
USES = [
    (argparse, parse_options),
    (difflib, lambda own: own.HtmlDiff().make_table(TEXT.splitlines(), TEXT.replace("e", "a").splitlines()[3:])),
    (fractions, lambda own: f"{sum(own.Fraction(f'1/{k}') ** 2 for k in range(1, 30)).limit_denominator(999)}"),
    (pprint, lambda own: own.pformat({"text": TEXT, "rows": [set(range(40)), (1.5,) * 40]}, width=50, compact=True)),
    (statistics, lambda own: (own.stdev(range(50)), own.quantiles(range(50)), own.correlation([1, 2, 4], [3, 5, 4]))),
]


@pytest.mark.parametrize(("module", "use"), USES, ids=[module.__name__ for module, _ in USES])
def test_a_library_runs_with_hooks(module, use):
    """Under another file's name it counts as the user's own code, all of which is followed."""
    copy = types.ModuleType(module.__name__)
    exec(compile(inspect.getsource(module), "copy.py", "exec"), vars(copy))
    assert eb.jit(use)(copy) == use(module)


class Base:
    def scaled(self, x, by=2):
        return np.asarray(x) * by


class Derived(Base):
    def scaled(self, x, *more, **options):
        first, *rest = [super().scaled(x, *more, **options), *(np.asarray(x) + k for k in range(40))]
        with np.errstate(all="ignore"):
            try:
                for place, one in enumerate(rest):
                    first = first + (np.asarray(one) if place % 2 else np.zeros(one.shape))
                raise KeyError(len({k: np.asarray(first) for k in "ab"}))
            except KeyError as error:
                first = first * error.args[0]
            finally:
                first = super().scaled(first)
        match more:
            case [by] if all(k > 0 for k in more):
                return first / by
        return first


@pytest.mark.parametrize(("more", "options"), [((), {}), ((3,), {}), ((), {"by": 4})])
def test_each_form_of_call_is_followed(more, options):
    fast, want = eb.jit(Derived().scaled, strict=True), Derived().scaled(X, *more, **options)
    # The interpreter specialises an instruction after it has run some times.
    for _ in range(30):
        np.testing.assert_array_equal(fast(X, *more, **options), want)


def test_tracebacks_and_frames_are_the_functions_own():
    def fails(x):
        names = sorted(locals())
        raise ValueError(names, globals()["X"].shape)

    with pytest.raises(ValueError) as caught:
        eb.jit(fails)(X)
    last = traceback.extract_tb(caught.tb)[-1]
    assert (last.name, last.lineno) == ("fails", inspect.getsourcelines(fails)[1] + 2)
    assert caught.value.args == (["x"], X.shape)
