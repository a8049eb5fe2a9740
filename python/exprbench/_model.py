"""What a fit is given as its model, as the lines of text that the engine reads."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _core
from ._bare import is_from
from ._sympy import listed, quoted, read
from ._tables import Table, keys_of


@dataclass
class Model:
    text: str
    # The names that are known to be no constants.
    symbols: set[str]

    def on(self, data: Any, columns: Sequence[str]) -> Table:
        """New data, with the columns that the text reads."""
        return new_data(data, columns)


def of_formulas(formulas: Any) -> Model:
    if isinstance(formulas, str):
        return Model(formulas, set())
    is_named = isinstance(formulas, Mapping)
    parts = list(map(read, formulas.values() if is_named else listed(formulas)))
    heads = [f"{quoted(str(name))} = " for name in formulas] if is_named else [""] * len(parts)
    lines = [head + text for head, (text, _) in zip(heads, parts, strict=True)]
    if len(lines) > 1 and not _core.has_names("\n".join(lines)):
        raise ValueError("a fit has one model, but the list has several formulas; a `Population` fits many")
    return Model("\n\n".join(lines), {name for _, symbols in parts for name in symbols})


def new_data(data: Any, columns: Sequence[str]) -> Table:
    """A model of one column takes that column by itself too. A matrix has the columns `x0`, `x1` and so on."""
    is_matrix = (
        is_from(data, "numpy", "ndarray") and data.ndim == 2 and all(re.fullmatch(r"x\d+", name) for name in columns)
    )
    return Table({columns[0]: data} if len(columns) == 1 and keys_of(data) is None and not is_matrix else data)
