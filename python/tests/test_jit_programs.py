"""Random programs give under `jit` what they give in NumPy."""

import itertools
import os

import numpy as np
import programs
import pytest

import exprbench as eb

PROGRAMS = int(os.environ.get("EXPRBENCH_PROGRAMS", "1500"))
BATCHES = 10


def differences(seed, backend):
    source = programs.draw(seed)
    want, their_inputs = programs.run(source, seed)
    got, our_inputs = programs.run(source, seed, eb.jit(backend=backend))
    if isinstance(want, type) or isinstance(got, type):
        if got is not want:
            yield f"it gives {got}, and NumPy {want}"
        got = want = ()
    pairs = list(zip([*got, *our_inputs], [*want, *their_inputs], strict=True))
    for place, (ours, theirs) in enumerate(pairs):
        if (type(ours), ours.dtype, ours.shape) != (type(theirs), theirs.dtype, theirs.shape):
            yield f"{place} is {type(ours)} {ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}"
        elif not np.array_equal(ours, theirs, equal_nan=True):
            yield f"{place} is {ours[ours != theirs].flat[:4]}, not {theirs[ours != theirs].flat[:4]}"
    for (first, (a, x)), (second, (b, y)) in itertools.combinations(enumerate(pairs), 2):
        if np.shares_memory(a, b) != np.shares_memory(x, y):
            yield f"{first} and {second} differ in whether they share memory"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_programs(batch):
    for seed in range(batch, PROGRAMS, BATCHES):
        found = list(differences(seed, "auto" if seed % 3 else "cranelift"))
        assert not found, f"seed {seed}\n{programs.draw(seed)}"
