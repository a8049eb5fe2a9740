"""What opens the pickles of earlier releases. `src/migrate.rs` rewrites their formulas."""

from __future__ import annotations

from typing import Any

from ._core import migrated

# A name or None, a text or the place of a node, and whether it is an output.
Entry = tuple[str | None, str | int, bool]


def lambdified_entries(entries: list[Entry]) -> list[Entry]:
    """Only the first pickles spell a function `im`, and nothing else in a translation has changed its meaning."""
    return [
        (name, migrated(formula, True) if isinstance(formula, str) and "im(" in formula else formula, is_output)
        for name, formula, is_output in entries
    ]


def population_members(state: dict[str, Any]) -> list[tuple[str, set[str]]]:
    """The key shows the language of the texts."""
    is_first_language = "_members" in state
    members = state.get("_members" if is_first_language else "members", ())
    return [(migrated(text, is_first_language), symbols) for text, symbols in members]
