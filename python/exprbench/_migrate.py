"""What opens the pickles of earlier releases. `src/migrate.rs` rewrites their formulas."""

from __future__ import annotations

from typing import Any

from ._core import migrated

Entry = tuple[str | None, str, bool]


def lambdified_entries(entries: list[Entry]) -> list[Entry]:
    """Only the first pickles spell a function `im`, and nothing else in a translation has changed its meaning."""
    return [(name, migrated(text, True) if "im(" in text else text, is_output) for name, text, is_output in entries]


def population_members(state: dict[str, Any]) -> list[tuple[str, set[str]]]:
    """The key shows the language of the texts."""
    is_first_language = "_members" in state
    members = state.get("_members" if is_first_language else "members", ())
    return [(migrated(text, is_first_language), symbols) for text, symbols in members]
