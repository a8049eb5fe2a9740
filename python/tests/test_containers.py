"""Labels, nulls and laziness, where they meet one another or `out`."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from sympy.abc import x, y

import exprbench as eb

SUM, DOUBLE, V = eb.Kernel("x + y"), eb.Kernel("2*x"), np.array([1.0, 2.0, 3.0])


@pytest.mark.parametrize("given", [pd.Series([1.0, None, 3.0], dtype="Float64"), pl.Series([1, None, 3])])
def test_a_null_is_nan_in_a_plain_out(given):
    assert_array_equal(SUM(given, 1, out=np.zeros(3)), [2, np.nan, 4])
    assert_array_equal(eb.evaluate("x + 1", {"x": given}, out=np.zeros(3)), [2, np.nan, 4])
    with pytest.raises(TypeError, match="missing"):
        eb.Kernel("x > 0")(given, out=np.zeros(3, bool))


def test_a_sum_of_no_values_is_nan_in_a_plain_out():
    table = np.ma.array([[1.0, 2.0]], mask=[[0, 1]])
    assert_array_equal(eb.evaluate("sum(x, axis=0)", {"x": table}, out=np.zeros(2)), [1, np.nan])


def test_out_has_no_place_beside_reordered_labels():
    with pytest.raises(TypeError, match="reordered"):
        SUM(pd.Series(V, [2, 0, 1]), pd.Series(V), out=np.zeros(3))


def test_an_unsafe_cast_is_numpys():
    out = eb.evaluate("x*1.5", {"x": np.array([2.0, 300.0])}, out=np.zeros(2, "u1"), casting="unsafe")
    assert_array_equal(out, np.array([3.0, 450.0]).astype("u1"))


def test_all_that_is_missing_in_a_nullable_result_is_null():
    left, right = pd.Series([1.0, 2.0], [0, 1], dtype="Float64"), pd.Series([1.0, 2.0], [1, 2])
    pd.testing.assert_series_equal(SUM(left, right), left + right)
    assert SUM.sum(left, right) == 3
    assert eb.Kernel("sqrt(x)")(-left).isna().all()
    both = eb.evaluate("p & q", {"p": pd.Series([True, True]), "q": pd.Series([True, True], [1, 2])})
    assert both.tolist() == [pd.NA, True, pd.NA]


def test_a_column_of_nulls_alone():
    assert DOUBLE(pl.Series([None, None])).to_list() == [None, None]
    assert DOUBLE(pl.DataFrame({"a": [None], "b": [2]})).rows() == [(None, 4.0)]


def test_labels_of_two_libraries_must_agree():
    series = pd.Series(V, list("abc")).rename_axis("i")
    assert_array_equal(SUM(series, series.to_xarray()), 2 * V)
    with pytest.raises(TypeError, match="labels of pandas"):
        SUM(series, series.to_xarray()[::-1])
    pd.testing.assert_series_equal(SUM(series, da.from_array(V)), 2 * series)


def test_a_result_has_the_name_that_its_inputs_share():
    f, p, q = eb.lambdify([x, y], x + y), xr.DataArray(V, name="p"), xr.DataArray(V, name="q")
    assert [f(p, p).name, f(p, q).name, f(xr.DataArray(V).chunk(2), 1).name] == ["p", None, None]


def test_a_frame_has_named_axes_and_its_columns_common_type():
    frame = pd.DataFrame({"a": np.float32([1, 2]), "b": np.int16([3, 4])})
    assert DOUBLE.sum(frame, axis="index").to_dict() == {"a": 6, "b": 14}
    assert {*DOUBLE(frame).dtypes} == {np.dtype(np.float32)}


def test_filtered_dask_arrays():
    lazy = da.from_array(np.arange(1.0, 6.0), chunks=2)
    assert (DOUBLE.min(lazy[lazy > 2.5]).compute(), DOUBLE.max(-lazy[lazy > 2.5]).compute()) == (6, -6)
    assert_array_equal(SUM(xr.DataArray(lazy[lazy > 3], dims="i"), 1).data.compute(), [5, 6])
    with pytest.raises(ValueError, match="length 0"):
        DOUBLE.max(lazy[lazy > 9]).compute()
    with pytest.raises(ValueError, match="broadcast"):
        SUM(lazy, V)
    assert DOUBLE.sum(da.from_array(np.ma.array(V, mask=True))).compute() == 0


def test_a_fit_uses_no_masked_row_and_invents_none():
    lazy = da.from_array(np.ma.array([1.0, 2.0, 3.0], mask=[0, 0, 1]))
    with pytest.warns(match="dropped 1"):
        assert eb.fit("a*x", {"x": lazy}, [2, 4, 100]).parameters["a"] == pytest.approx(2)
    with pytest.raises(ValueError, match="repeated labels"):
        eb.fit("a*x", {"x": pd.Series(V, [0, 0, 1])}, pd.Series(V, [1, 0, 0]))


def test_a_matrix_is_not_taken_for_its_column():
    matrix, kernel = np.arange(6.0).reshape(2, 3), eb.Kernel("X[:, 1]*b")
    assert_array_equal(kernel(matrix, b=2), [2, 8])
    assert_array_equal(kernel(matrix[:, 1], 2), [2, 8])
    with pytest.raises(ValueError, match="is one column"):
        kernel(matrix, 2)
    for text in ["a*x0 + x3", "a*x0 + x[3]", "Pi*x0"]:
        with pytest.raises(ValueError, match="starting value"):
            eb.fit(text, matrix, [1, 2])
