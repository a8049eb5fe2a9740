"""Code with hooks does what it did without them. This needs only NumPy, so that each version of Python can run it."""

import argparse
import ast
import dis
import inspect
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


def test_a_whole_library_runs_with_hooks():
    source = inspect.getsource(argparse)[:20_000].rpartition("\n    def ")[0]
    assert eb.jit(ast.unparse)(ast.parse(source)) == ast.unparse(ast.parse(source))
    assert eb.jit(textwrap.fill)(source, width=50) == textwrap.fill(source, width=50)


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
