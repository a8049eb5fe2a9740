"""`compare`, with every peer installed."""

import re
import subprocess
import sys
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


def test_ctrl_c_in_a_peer_ends_the_run_and_other_errors_only_its_cell():
    def raising(exception):
        def make(*_):
            raise exception

        return {"backends": ["ndarray"], "peers": {"bad": Peer(make)}, "sizes": [10], "budget": 0.001, "quiet": True}

    assert statuses(eb.compare("x", **raising(TypeError("no"))), "expr1") == {"ndarray": "ok", "bad": "unsupported"}
    with pytest.raises(KeyboardInterrupt):
        eb.compare("x", **raising(KeyboardInterrupt()))


def test_each_contender_has_its_time_or_the_reason_that_it_did_not_run(monkeypatch):
    def refusing(*_):
        raise TypeError("no such luck")

    peers = {"numpy": PEERS["numpy"], "picky": Peer(refusing), "absent": PEERS["numpy"]._replace(needs=["no_such"])}
    monkeypatch.setattr("exprbench._peers.PEERS", peers)
    found = eb.compare("exp(x)", sizes=[100], backends=["ndarray"], budget=0.001, label="mine", quiet=True)
    assert "picky did not run: no such luck" in repr(found)
    assert "absent did not run: no_such is not installed" in repr(found)
    assert all(re.search(rf"\d\?? +{name} +[\d.]+ [nµm]s", repr(found)) for name in ["ndarray", "numpy"])
    assert found.record["invocations"][0]["label"] == "mine"


def test_the_harness_reads_the_formulas_as_the_command_does():
    quick = {"sizes": [10], "peers": ["numpy"], "backends": ["ndarray", "floor"], "budget": 0.001, "quiet": True}
    found = eb.compare("`a = b` = where(`p#q` >= k, 1, 2)\ntwo = 2", {"p#q": [1.0, 5.0], "k": 3}, **quick)
    assert statuses(found, "a = b") == statuses(found, "two") == dict.fromkeys(["ndarray", "numpy", "floor"], "ok")
    assert all(len(cell["rounds_s"]) >= 5 for cell in found.record["cells"])
    with pytest.raises(ValueError, match="no column `y`"):
        eb.compare("x + y", {"x": [1.0]}, **quick)
    with pytest.raises(TypeError, match="not numbers"):
        eb.compare("x", {"x": ["a"]}, **quick)


@pytest.mark.parametrize(
    ("script", "flags", "expected"),
    [
        ("peers.py", "--peers numpy --sizes 100 --budget 0.001", "| `numpy` |"),
        ("verdicts.py", "--runs 1", "| busy |"),
        ("gate.py", "--pairs 1 --budget 0.002", "Busy, 3 times slower"),
    ],
)
def test_the_benchmark_scripts_run(script, flags, expected):
    path = Path(__file__).parents[2] / "benches" / script
    ran = subprocess.run([sys.executable, path, *flags.split()], capture_output=True, encoding="utf-8", check=True)
    assert expected in ran.stdout
