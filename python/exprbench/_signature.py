"""A signature for each instance of a callable class."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import inspect


class signature_of_instances:
    """As `property`, but None on the class itself, whose signature `inspect` then takes from its constructor."""

    def __init__(self, make: Callable[[Any], inspect.Signature]) -> None:
        self._make = make

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return None if instance is None else self._make(instance)
