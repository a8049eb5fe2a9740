"""`compare`, with every peer installed."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import exprbench as eb
from exprbench._peers import PEERS, Peer


def statuses(comparison, equation):
    return {cell["backend"]: cell["status"] for cell in comparison.record["cells"] if cell["equation"] == equation}


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_peer_is_timed_and_checked_and_the_record_opens(dtype, tmp_path, capsys):
    formulas = {
        "r": "sqrt(x**2 + 1)",
        "<b>": "pi**x*max(r, y)**3 - asin(y/2)",
        "special": "gamma(Piecewise((x, x > 0.5), (y, 1)))",
    }
    comparison = eb.compare(formulas, sizes=[1_000], dtype=dtype, budget=0.001, record=tmp_path / "r.json")
    expected = dict.fromkeys([*PEERS, "ndarray"], "ok") | ({"symjit": "unsupported"} if dtype == "f4" else {})
    assert statuses(comparison, "<b>").items() >= expected.items()
    assert statuses(comparison, "special")["numexpr"] == "unsupported"
    assert statuses(comparison, "special")["lambdify"] == "ok"
    assert "Which backend to use" in capsys.readouterr().out and "&amp;lt;b&amp;gt;" in comparison._repr_html_()
    report = subprocess.run(
        [sys.executable, "-m", "exprbench", "report", tmp_path / "r.json"], capture_output=True, text=True
    )
    assert (report.returncode, report.stderr) == (0, "") and "numba" in report.stdout


def test_a_wrong_peer_is_caught_and_an_ill_conditioned_formula_is_not():
    def slightly_off(equation, _):
        return lambda columns, _: lambda: equation.function(np)(*columns) * (1 + 1e-9)

    peers = {"numpy": PEERS["numpy"], "off": Peer(slightly_off)}
    comparison = eb.compare(
        ["exp(x)", "(exp(x) + 1e6) - 1e6", "tan(1e7*exp(x))"], sizes=[5_000], peers=peers, budget=0.001, quiet=True
    )
    assert statuses(comparison, "expr1")["off"] == "wrong" and "WRONG" in repr(comparison)
    assert all(cell["status"] == "ok" for cell in comparison.record["cells"] if cell["backend"] != "off")


def test_the_default_equations_and_data_of_ones_own():
    quick = {"sizes": [100], "peers": ["numpy"], "backends": ["auto"], "budget": 0.001, "quiet": True}
    assert [cell["status"] for cell in eb.compare(**quick).record["cells"]] == ["ok"] * 20
    [equation] = eb.compare("k*log(e)", {"e": [2, 5], "k": 3}, **quick).record["equations"]
    assert equation["variables"] == [{"name": "e", "low": 2, "high": 5}]
    with pytest.raises(ValueError, match="did you mean `sqrt`"):
        eb.compare("sqr(x)", **quick)


@pytest.mark.skipif(sysconfig.get_platform() != "linux-x86_64", reason="they need gcc and glibc for x86-64")
@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_the_benchmark_script_times_its_yardsticks_in_c(precision):
    script = Path(__file__).parents[2] / "benches/peers.py"
    flags = f"--peers c,floor --sizes 100 --budget 0.001 --precision {precision}".split()
    ran = subprocess.run([sys.executable, script, *flags], capture_output=True, encoding="utf-8", check=True)
    assert ran.stderr == ""
    assert [row.split("`")[1] for row in ran.stdout.splitlines()[2:]] == ["c", "floor"]
