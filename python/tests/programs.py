"""Draws NumPy functions with views, writes, masks, reductions and all dtypes.

Their steps all have exact results, so that `jit` must give NumPy's very bits. A program is run line by line as it is
drawn, which shows the shapes and types that the next line can use.
"""

import random

import numpy as np

DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 f4 f8 f8 c8 c16".split()
SHAPES = [(12,), (12,), (3, 4), (3, 4), (4, 3), (3, 1), (4,), (2, 3, 4), (1_100,), (40, 30)]
ANY = ["+", "-", "==", "!="]
REAL = [*ANY, "*", "<", ">=", "//", "%"]
WHOLE = ["&", "|", "^", "<<", ">>"]


def array(rng, shape):
    """Small multiples of a quarter, or a type's extremes, in one of several layouts."""
    dtype, numbers = np.dtype(rng.choice(DTYPES)), np.random.default_rng(rng.getrandbits(32))
    if dtype.kind in "iu" and rng.random() < 0.5:
        values = numbers.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    elif dtype.kind in "fc":
        parts = numbers.integers(-20, 20, (2, *shape)) / 4
        values = (parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0]).astype(dtype)
    else:
        values = numbers.integers(0, 2 if dtype.kind == "b" else 9, shape).astype(dtype)
    return rng.choice([np.asfortranarray, lambda a: np.repeat(a, 2, -1)[..., ::2], np.flip, np.copy, np.copy])(values)


def inputs(seed):
    """The arguments, of which two may overlap, and an array that is a global."""
    rng = random.Random(seed)
    shape = rng.choice(SHAPES)
    a, b, shared = (array(rng, shape) for _ in range(3))
    c = rng.choice([a, a[::-1], array(rng, shape[-1:]), array(rng, rng.choice(SHAPES)), shared])
    return (a, b, c), shared


def run(source, seed, wrap=lambda function: function):
    """What the program returns or raises, and its inputs afterwards."""
    arguments, shared = inputs(seed)
    names = {"np": np, "G": shared}
    exec(source, names)
    try:
        result = wrap(names["program"])(*arguments)
    except Exception as error:
        result = type(error)
    return result, [*arguments, shared]


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed + 0.5)
        arguments, shared = inputs(seed)
        self.names = {"np": np, "G": shared, **dict(zip("abc", arguments, strict=True))}
        self.variables, self.lines = list("abc"), []

    def program(self, length):
        for _ in range(length):
            name = f"v{len(self.lines)}"
            line = self.write() if self.rng.random() < 0.3 else f"{name} = {self.expression()}"
            try:
                exec(line, self.names)
            except Exception:
                # An error is part of the promise too. A failed write may have changed something, so nothing follows it.
                if line.startswith(name) and self.rng.random() < 0.9:
                    continue
                self.lines.append(line)
                break
            self.lines.append(line)
            self.variables += [name] if isinstance(self.names.get(name), np.ndarray) else []
        made = [f"v{i}" for i in range(len(self.lines)) if f"v{i}" in self.names]
        results = ", ".join(self.rng.sample([*"abc", *made], 3) + made[-2:])
        return "def program(a, b, c):\n" + "".join(f"    {line}\n" for line in [*self.lines, f"return {results}"])

    def pick(self, like=None):
        """A recent variable, mostly of the same shape as another."""
        fitting = [one for one in [*self.variables, "G"] if like and self.names[one].shape == self.names[like].shape]
        among = fitting if fitting and self.rng.random() < 0.85 else self.variables
        return self.rng.choice(among + among[-3:])

    def scalar(self):
        return self.rng.choice("2 3 -1 0 1 300 0.5 -1.25 True np.float32(1.5) np.int64(2) np.uint8(3)".split())

    def operand(self, like):
        return self.scalar() if self.rng.random() < 0.35 else self.pick(like)

    def operator(self, *operands):
        kinds = {np.asarray(eval(one, self.names)).dtype.kind for one in operands}
        return self.rng.choice(ANY if "c" in kinds else [*REAL, "/"] if "f" in kinds else [*REAL, *WHOLE, "/"])

    def index(self, name):
        choices = [":", ":", "1:", ":-1", "::2", "::-1", "1:3", "0", "-1", "None"]
        items = self.rng.choices(choices, k=self.rng.randint(1, max(1, self.names[name].ndim)))
        return ", ".join(["..."] * (self.rng.random() < 0.2) + items)

    def axis(self, name):
        rank = self.names[name].ndim
        return self.rng.choice([None, 0, -1, tuple(range(rank)), (0, rank - 1)[: 1 + (rank > 1)]])

    def mask(self, name):
        return f"({self.pick(name)}.real {self.rng.choice(['>', '<=', '!='])} {self.rng.choice([0, 1, 3])})"

    def expression(self):
        rng, x = self.rng, self.pick()
        y, z, dtype = self.operand(x), self.pick(x), self.names[x].dtype
        # Other conversions are undefined where a value does not fit.
        targets = DTYPES if dtype.kind in "biu" else ["?", "c8", "c16"] + ["f2", "f4", "f8"] * (dtype.kind == "f")
        reduction = rng.choice(["min", "max", "any", "all"] + ["sum"] * 3 * (dtype.kind in "biu"))
        return rng.choice(
            [f"{x} {self.operator(x, y)} {y}", f"{y} {self.operator(x, y)} {x}"] * 5
            + [f"{x}[{self.index(x)}]"] * 4
            + [f"{x}.{reduction}(axis={self.axis(x)}, keepdims={rng.random() < 0.5})"] * 2
            + [f"-{x}", f"~{x}", f"abs({x}.real)", f"{x}.real ** 2", f"{x}.T", f"{x}.real", f"{x}.imag", f"{x}.copy()"]
            + [f"{x}.ravel()", f"{x}.reshape(-1, 2)", f"np.asarray({x})", f"np.array({x})", f"np.sort({x}.real)"]
            + [f"{x}.astype('{rng.choice(targets)}')", f"np.zeros_like({x})", f"np.ones({x}.shape, {x}.dtype)"]
            + [f"np.full_like({x}, 3)", f"np.where({self.mask(x)}, {y}, {z})", f"{x}[{self.mask(x)}]"]
            + [f"np.clip({x}.real, 1, {self.scalar()})", f"np.maximum({x}.real, {z}.real)", f"np.conj({x})"]
            + [
                f"np.stack([{x}, {z}], axis={rng.choice([0, -1])})",
                f"np.concatenate([{x}, {z}])",
                f"np.array([{x}, {z}])",
            ]
            + [f"np.select([{self.mask(x)}, {self.mask(x)}], [{x}, {y}], {self.scalar()})", f"np.diff({x})"]
        )

    def write(self):
        rng, x = self.rng, self.rng.choice([self.pick()] * 9 + ["G"])
        dtype, index, mask = self.names[x].dtype, self.index(x), self.mask(x)
        y = self.operand(x)
        if not np.can_cast(np.asarray(eval(y, self.names)).dtype, dtype, "same_kind"):
            y = x
        is_array = y in self.names
        part, selected = (f"{y}[{index}]", f"{y}[{mask}]") if is_array else (y, y)
        operator = rng.choice(["|"] if dtype.kind == "b" else ["+", "-"] if dtype.kind == "c" else ["+", "-", "*"])
        return rng.choice(
            [f"{x}[{index}] = {part}", f"{x}[{index}] {operator}= {part}", f"{x}[...] = {y}"]
            + [f"{x}[1:] {operator}= {x}[:-1]", f"{x}[:] = {x}[::-1] {operator} {y}"]
            + [f"{x}[{mask}] = {selected}", f"{x}[{mask}] {operator}= {selected}"]
            + [f"{x}[{mask}] = {x}[{mask}] {operator} {selected}", f"np.add({x}, {y}, out={x}, where={mask})"]
            + [f"{x}[...] {operator}= {y}" if x == "G" else f"{x} {operator}= {y}"] * 3
            + [f"{x}.sort()" if dtype.kind in "biu" else f"{x}.real[...] = 1"]
        )


def draw(seed):
    return Writer(seed).program(random.Random(seed).randint(2, 25))
