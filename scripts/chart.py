#!/usr/bin/env python3
"""Draws the chart of docs/performance.md: compat bench all --json | scripts/chart.py > chart.svg"""

import json
import sys

# The routine, its variant, its type and its n.
CASES = [("gemm", "nn", type, 4096) for type in ("f16", "f32", "f64")] + [
    ("potrf", "", "f32", 8192),
    ("getrf", "", "f32", 8192),
    ("geqrf", "", "f32", 8192),
    ("gebrd", "", "f64", 4096),
    ("svd", "", "f32", 4096),
    ("eigh", "", "f32", 4096),
]
BACKENDS = {"cuda": ("CUDA", "#2b6cb0"), "opencl": ("OpenCL", "#dd8b1c"), "wgpu": ("wgpu", "#5a9e6f")}
LEFT, TOP, UNIT, BAR, GAP = 140, 56, 130, 14, 14


def main():
    speeds = {}
    for case in map(json.loads, sys.stdin):
        if case["peer_ms"] and case["m"] == case["n"] and case["batch"] == 1:
            key = (case["op"], case.get("variant") or "", case["type"], case["n"])
            speeds[key, case["backend"]] = case["peer_ms"] / case["ms"]

    shapes, y = [], TOP
    text = lambda x, y, words, more="": shapes.append(f'<text x="{x:.0f}" y="{y:.0f}" {more}>{words}</text>')
    text(12, 20, "Speed relative to cuBLAS (GEMM) and cuSOLVER (the others)", 'font-weight="bold"')
    for case in CASES:
        text(12, y + 1.5 * BAR + 4, f"{case[0].upper()} {case[2]}, {case[3]}")
        for backend, (name, colour) in BACKENDS.items():
            speed = speeds[case, backend]
            shapes.append(f'<rect x="{LEFT}" y="{y}" width="{speed * UNIT:.0f}" height="{BAR - 2}" fill="{colour}"/>')
            text(LEFT + max(speed, 1) * UNIT + 6, y + BAR - 4, f"{speed:.2f} {name}")
            y += BAR
        y += GAP
    shapes.append(f'<path d="M{LEFT + UNIT} {TOP - 8}V{y - 8}" stroke="#333" stroke-dasharray="3"/>')
    text(LEFT + UNIT, TOP - 14, "the vendor's library", 'text-anchor="middle"')

    size = 'width="720" height="%d"' % y
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">')
    print(f'<rect {size} fill="white"/>', *shapes, "</svg>", sep="\n")


main()
