"""Replaces instructions in a code object of Python 3.11 to 3.15, and keeps its jumps, handlers and source positions."""

from __future__ import annotations

import dis
import opcode
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from types import CodeType
from typing import Any

# An operation's name, and its argument.
Instruction = tuple[str, int]
Position = tuple[int | None, int | None, int | None, int | None]

_counts: Any = getattr(opcode, "_inline_cache_entries", {})
# The two-byte units that follow an instruction, for the interpreter's own use.
_CACHES: dict[str, int] = dict(zip(dis.opname, _counts, strict=False) if isinstance(_counts, list) else _counts)
_JUMPS = {dis.opname[number] for number in dis.hasjrel}
_MOST_UNITS_IN_A_LOCATION = 8


def rewritten(code: CodeType, replace: Callable[[Instruction, str], Sequence[Instruction]], **fields: Any) -> CodeType:
    """`replace` gets each instruction and the name of the next. What it gives for a jump must start with that jump."""
    old, starts = _decode(code.co_code)
    place_of = {start: place for place, start in enumerate(starts)}
    groups = [list(replace(one, after)) for one, (after, _) in zip(old, [*old[1:], ("", 0)], strict=True)]
    targets = {
        place: place_of[starts[place + 1] + (-argument if "BACKWARD" in name else argument)]
        for place, (name, argument) in enumerate(old)
        if name in _JUMPS
    }
    # A longer jump may need another prefix, which moves what follows it.
    encoded, is_settled = [b"".join(map(_encode, group)) for group in groups], False
    while not is_settled:
        moved, is_settled = [0, *accumulate(len(one) // 2 for one in encoded)], True
        for place, target in targets.items():
            jump, *rest = groups[place]
            groups[place][0] = (jump[0], abs(moved[target] - moved[place] - len(_encode(jump)) // 2))
            before, encoded[place] = encoded[place], b"".join(map(_encode, groups[place]))
            is_settled &= len(before) == len(encoded[place])

    positions = list(code.co_positions())
    spans = [(len(one) // 2, positions[start]) for one, start in zip(encoded, starts, strict=False)]
    return code.replace(
        co_code=b"".join(encoded),
        co_linetable=bytes(_locations(spans, code.co_firstlineno)),
        co_exceptiontable=bytes(_handlers(code.co_exceptiontable, lambda unit: moved[place_of[unit]])),
        **fields,
    )


def _decode(data: bytes) -> tuple[list[Instruction], list[int]]:
    """The instructions, and the unit at which each starts. The end is the last of those."""
    instructions, starts, unit, argument = [], [0], 0, 0
    while 2 * unit < len(data):
        name, argument = dis.opname[data[2 * unit]], argument << 8 | data[2 * unit + 1]
        unit += 1 + _CACHES.get(name, 0)
        if name != "EXTENDED_ARG":
            instructions.append((name, argument))
            starts.append(unit)
            argument = 0
    return instructions, starts


def _encode(instruction: Instruction) -> bytes:
    name, argument = instruction
    prefix = _encode(("EXTENDED_ARG", argument >> 8)) if argument > 255 else b""
    return prefix + bytes((dis.opmap[name], argument & 255)) + bytes(2 * _CACHES.get(name, 0))


def _handlers(table: bytes, moved: Callable[[int], int]) -> Iterator[int]:
    """An entry is four numbers: start, length, handler and stack depth. Each has six bits a byte, highest first."""
    numbers, number = [], 0
    for byte in table:
        number = number << 6 | byte & 63
        if not byte & 64:
            numbers.append(number)
            number = 0
    for start, length, handler, depth in zip(*[iter(numbers)] * 4, strict=True):
        mark = 128
        for number in (moved(start), moved(start + length) - moved(start), moved(handler), depth):
            for shift in range(max(number.bit_length() - 1, 0) // 6 * 6, -1, -6):
                yield mark | (64 if shift else 0) | number >> shift & 63
                mark = 0


def _locations(spans: list[tuple[int, Position]], line: int) -> bytearray:
    """Every entry has the table's long form, or says that there is no position."""
    table = bytearray()
    for units, (first, last, column, end) in spans:
        for left in range(units, 0, -_MOST_UNITS_IN_A_LOCATION):
            table.append(128 | (15 if first is None else 14) << 3 | min(left, _MOST_UNITS_IN_A_LOCATION) - 1)
            if first is None:
                continue
            step, line = first - line, first
            columns = (0, 0) if column is None or end is None else (column + 1, end + 1)
            for number in (2 * abs(step) + (step < 0), (last or first) - first, *columns):
                while number > 63:
                    table.append(64 | number & 63)
                    number >>= 6
                table.append(number)
    return table
