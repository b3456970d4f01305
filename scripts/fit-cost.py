#!/usr/bin/env python3
"""Fits GEMM's cost model to what `compat bench routes` measured. It needs NumPy and SciPy.

    scripts/fit-cost.py UNITS f16.txt f32.txt f64.txt

Each file is named for its type. It prints the figures of src/collective/matmul/cost.rs, whose formulas
`model` repeats, each tiling's rate, and how much slower the model's choices are than the best routes.
"""

import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.optimize import least_squares, minimize

ENGINES = ["Registers", "Fragments", "WarpGroups"]
ITEMS_IN_PART = [1, 32, 128]
# The bytes of an element and of a sum, and a guess at each engine's rate.
TYPES = {
    "f16": (2, 4, [180, 1900, 5250]),
    "f32": (4, 4, [180]),
    "f64": (8, 8, [90, 217]),
    "c32": (8, 8, [45]),
}
# The starting values. A list has one for each engine.
FIGURES = {
    "start": [240, 720, 540],
    "latency": [360, 180, 170],
    "idle": [1, 0.5, 0.2],
    "narrow_load": [0.017, 0.037, 0.03],
    "store": [0.008, 0.024, 0.026],
    "narrow_store": [0.078, 0.063, 0.04],
    "load": [0.00001, 0.00001, 0.002],
    "split_sector": [0.0001, 0.003, 0.003],
    "short_run": [0.01, 0.5, 0.01],
    "pairing": [120],
    "memory": [0.046],
    "workspace": [0.08],
    "launch": [2600],
}
HOST_LAUNCH, BUSY_ITEMS, MAX_NARROW_PIECES = 4000, 512, 32


def round_up(value, unit):
    return -(-value // unit) * unit


def describe(ty, line):
    """The terms of one measured route, or None if the library took another than was asked for."""
    words = line.split()
    transpose = words.pop(4)
    m, n, k, batch = map(int, words[:4])
    rows, cols, depth, down, across, _, per_unit, splits, repack, shared = map(int, words[5:15])
    engine, (size, sum_size, rates) = ENGINES.index(words[4]), TYPES[ty]
    is_bulk, vector = words[4] == "WarpGroups", 16 // size
    items = ITEMS_IN_PART[engine] * (rows // down) * (cols // across)
    narrow = loaded_lines = split_lines = workspace = repacks = short_lines = 0
    operands = [(n, rows, transpose[1] == "n"), (m, cols, transpose[0] == "t")]
    for number, (outer, side, along_depth) in enumerate(operands, 1):
        own_lines = side / 2 if shared == number else side
        loaded_lines += own_lines
        lines, ld = (outer, k) if along_depth else (k, outer)
        short_lines += outer * (along_depth and depth * size < 128)
        width, is_split = min(vector, ld & -ld), ld * size % 32 != 0
        if width < vector and (repack or is_bulk) or repack and is_bulk and is_split:
            workspace += round_up(ld, 2 * vector) * lines * batch * size
            repacks = 1
            continue
        narrow += side * depth // width * (width < vector)
        split_lines += own_lines * is_split
    if words[4] == "Fragments" and narrow > MAX_NARROW_PIECES * items:
        return None
    split_depth = round_up(-(-k // splits), depth)
    splits = -(-k // split_depth)
    is_split = splits > 1
    tiles = round_up(-(-n // rows), 1 + (shared == 2)) * round_up(-(-m // cols), 1 + (shared == 1))
    return dict(
        case=(ty, m, n, k, batch, transpose), tiling=(ty, *words[4:12]), engine=engine, guess=rates[engine],
        groups=tiles * batch * splits, is_paired=shared > 0, per_unit=per_unit, items=items,
        stages=split_depth // depth, volume=rows * cols * depth, narrow=narrow,
        split_bytes=split_lines * depth * size, loaded_bytes=loaded_lines * depth * size,
        tile_bytes=rows * cols * (sum_size if is_split else size),
        store_bytes=16 if is_split else min(vector, m & -m) * size,
        bytes=(m * k + n * k + m * n) * batch * size, short_bytes=short_lines * k * batch * size,
        workspace=workspace + is_split * splits * m * n * batch * sum_size,
        launches=1 + repacks + is_split, time=1e3 * float(words[15]),
    )


def model(x, units, f, rate):
    """The device's time of each route."""
    turns = np.ceil(x.groups / units)
    waves = np.ceil(turns / x.per_unit)
    wanted, last_wave = np.minimum(x.per_unit, np.ceil(BUSY_ITEMS / x.items)), turns - (waves - 1) * x.per_unit
    lost = f.idle * np.maximum(0, 1 / last_wave - 1 / wanted)
    stage = x.volume / rate + f.narrow_load * x.narrow
    stage += f.load * x.loaded_bytes + f.split_sector * x.split_bytes
    byte = f.store + f.narrow_store * (x.store_bytes < 16) / x.store_bytes
    loop = x.stages * np.maximum((turns + lost) * stage, waves * f.latency)
    tiles = f.pairing * x.is_paired + waves * f.start + loop + turns * x.tile_bytes * byte
    extras = x.workspace * f.workspace / units + x.launches * f.launch
    return np.hypot(tiles, (x.bytes + f.short_run * x.short_bytes) * f.memory / units) + extras


def numbered(keys):
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return list(numbers), np.array([numbers[key] for key in keys])


def main(units, paths):
    lines = [(path.stem, line) for path in paths for line in path.read_text().splitlines()]
    routes = [route for route in (describe(*line) for line in lines) if route]
    cases, case = numbered([route.pop("case") for route in routes])
    tilings, tiling = numbered([route.pop("tiling") for route in routes])
    x = SimpleNamespace(**{name: np.array([route[name] for route in routes]) for name in routes[0]})
    ends = np.cumsum([len(values) for values in FIGURES.values()])
    guesses = x.guess[np.unique(tiling, return_index=True)[1]]
    start = np.log(np.concatenate([*FIGURES.values(), guesses]))

    def least(values):
        """The least of each route's case."""
        result = np.full(len(cases), np.inf)
        np.minimum.at(result, case, values)
        return result[case]

    def predict(logs):
        *figures, rates = np.split(np.exp(logs), ends)
        each = [values[x.engine] if len(values) > 1 else values for values in figures]
        return model(x, units, SimpleNamespace(**dict(zip(FIGURES, each))), rates[tiling])

    # The fast routes matter most, and an error that all of a case's routes share matters little.
    weight = (least(x.time) / x.time) ** 2

    def residuals(logs):
        error = np.log(predict(logs) / x.time)
        shared = np.bincount(case, error * weight**2) / np.bincount(case, weight**2)
        return np.concatenate([weight * (error - 0.7 * shared[case]), 0.03 * (logs - start)])

    fitted = least_squares(residuals, start, loss="soft_l1", f_scale=0.1, max_nfev=25).x

    # Then the figures move a little, to lose less by their choices. A route that is nearly chosen counts too.
    host = HOST_LAUNCH * x.launches
    time = np.maximum(x.time, host)
    lost = np.log(time / least(time))

    def regret(logs):
        cost = np.hypot(predict(logs), host)
        chance = (least(cost) / cost) ** 80
        expected = np.bincount(case, chance * (lost + 6 * lost**2)) / np.bincount(case, chance)
        return expected.mean() + (stiffness * (logs - fitted) ** 2).sum()

    stiffness = np.where(np.arange(len(fitted)) < ends[-1], 0.001, 0.04)
    logs = minimize(regret, fitted, method="L-BFGS-B", options={"maxiter": 30}).x
    *figures, rates = np.split(np.exp(logs), ends)
    for name, values in zip(FIGURES, figures):
        print(name, *(f"{value:.3g}" for value in values))
    for name, rate in zip(tilings, rates):
        print(*name, f"rate {rate:.0f}")
    cost = np.hypot(predict(logs), host)
    loss = (time / least(time))[cost == least(cost)]
    print(f"chosen over best: geometric mean {np.exp(np.log(loss).mean()):.3f}, most {loss.max():.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]), [Path(path) for path in sys.argv[2:]])
