"""Threads, signals, `fork` and importing."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import exprbench as eb

SLOW = " + ".join(f"sin({k}*x)" for k in range(2_000))


def python(script):
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.strip()


def test_importing_and_evaluating_load_no_other_library():
    script = "import sys, exprbench; exprbench.evaluate('1.0'); print({'sympy', 'pandas', 'scipy'} & {*sys.modules})"
    assert python(script) == "set()"


def test_threads_share_a_function():
    kernel, x = eb.Kernel("exp(-k*x)"), np.linspace(0, 1, 50_000)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda k: kernel(k, x if k % 2 else x.astype("f4")), range(200)))
    assert all(np.allclose(values, np.exp(-k * x)) for k, values in enumerate(found))


def test_a_long_call_lets_other_threads_run():
    kernel, x, out = eb.Kernel(SLOW), np.full(300_000, 0.1), np.zeros(300_000)
    worker = threading.Thread(target=kernel, args=[x], kwargs={"out": out})
    worker.start()
    saw_it_half_done = False
    while worker.is_alive():
        saw_it_half_done |= bool(out[0] and not out[-1])
    assert saw_it_half_done


@pytest.mark.parametrize(
    "call",
    [
        "eb.Kernel(slow)(x)",
        "eb.Kernel(slow).sum(x)",
        "eb.Kernel('jv(2.5, x*y)').sum(x[:10**5, None], x[:10**5], axis=0)",
        "eb.Kernel('spherical_jn(100000, 200000 + x)')(x)",
        "eb.Population([slow]*500).score({'x': x[:10**6]}, x[:10**6])",
        "eb.Population([slow[:slow.index(' + sin(50*')]]*5000).fit({'x': x[:10**5]}, x[:10**5], 1000)",
    ],
)
def test_ctrl_c_stops_a_call_that_would_take_many_minutes(call):
    terms = 10_000 if "Kernel" in call else 2_000
    script = f"""
import signal, threading, numpy as np, exprbench as eb
slow, x = " + ".join(f"sin({{k}}*x)" for k in range({terms})), np.ones(10**8, 'u1')
threading.Timer(1.5, signal.raise_signal, [signal.SIGINT]).start()
try:
    {call}
except KeyboardInterrupt:
    print(eb.Kernel("x + 1")(1))
"""
    assert python(script) == "2.0"


def test_a_slow_function_stops_early_in_a_short_array():
    script = """
import signal, threading, numpy as np, exprbench as eb
eb.set_num_threads(1)
kernel, out = eb.Kernel("spherical_jn(100000, x)"), np.zeros(8_000)
def interrupt():
    while not out[0]:
        pass
    signal.raise_signal(signal.SIGINT)
threading.Thread(target=interrupt).start()
try:
    kernel(np.full(8_000, 2e5), out=out)
except KeyboardInterrupt:
    print(out[-1])
"""
    assert python(script) == "0.0"


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts threads as Linux lists them")
def test_a_forked_child_has_threads_and_the_cap_holds():
    script = """
import os, numpy as np
os.environ["RAYON_NUM_THREADS"] = "3"
import exprbench as eb
kernel, x = eb.Kernel("sin(x)"), np.ones(10**6)
expected = kernel(x)
if os.fork() == 0:
    for cap in (1, 3):
        eb.set_num_threads(cap)
        print((kernel(x) == expected).all(), len(os.listdir("/proc/self/task")) > 1, flush=True)
    os._exit(0)
os.wait()
"""
    assert python(script).split() == ["True", "False", "True", "True"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no llvm backend")
def test_llvm_lives_beside_numba_and_jax():
    script = """
import numba, jax, numpy as np, exprbench as eb
x = np.arange(4.0)
ways = [numba.njit(lambda x: x*x), eb.Kernel("x*x", backend="llvm"), jax.jit(lambda x: x*x), numba.njit(lambda x: x**2)]
print({float(way(x)[3]) for way in ways})
"""
    assert python(script) == "{9.0}"
