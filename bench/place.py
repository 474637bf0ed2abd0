"""Placement speed beside libmemcached, a binary search and qsort, against each target."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from support.program import PLAIN_BUILD, PLAIN_GYRE, ROOT, run

SIZES = (10, 100, 1000, 10000)
BUILDS = ("qsort", "build ring", "build libmemcached", "build ketama")
# Nodes, gyre's row, the peer's row, and how many times faster gyre aims to be.
TARGETS = (
    (100, "ring", "libmemcached", 25),
    (100, "table", "libmemcached", 30),
    (10, "ring", "binary search", 9),
    (100, "ring", "binary search", 9),
    (1000, "ring", "binary search", 9),
    (10000, "ring, batch", "binary search", 20),
    (1000, "build ring", "qsort", 5),
    (100, "ketama", "libmemcached", 2),
    (100, "ketama, batch", "libmemcached", 20),
    (100, "ketama, batch, AVX2", "libmemcached", 12),
    (100, "build ketama", "build libmemcached", 20),
)


def measure() -> dict[str, dict[int, float]]:
    rows: dict[str, dict[int, float]] = {}
    for line in run(PLAIN_BUILD / "bench/bench_place", *SIZES).stdout.splitlines():
        nodes, name, value = line.split("\t")
        rows.setdefault(name, {})[int(nodes)] = float(value)
    return rows


def print_rows(rows: dict[str, dict[int, float]]) -> None:
    print(f"{'nodes':32}" + "".join(f"{size:>11,}" for size in SIZES))
    for name, values in rows.items():
        unit, scale = (" (us)", 1000) if name in BUILDS else (" (ns a key)", 1)
        label = name if name.startswith("bytes") else name + unit
        cells = (f"{values[size] / scale:,.1f}" if values[size] else "-" for size in SIZES)
        print(f"{label:32}" + "".join(f"{cell:>11}" for cell in cells))
    print()
    for nodes, own, peer, target in TARGETS:
        ratio = rows[peer][nodes] / rows[own][nodes]
        verdict = "met" if ratio >= target else "MISSED"
        print(f"{own:20} {ratio:5.1f}x {peer:19} at {nodes:6,} nodes; target {target}x {verdict}")
    if "avx512bw" not in Path("/proc/cpuinfo").read_text():
        print("This CPU has no AVX-512, which the 20x batch target assumes.")


def stream(keys: int) -> None:
    """Peak memory is read while gyre waits for more input: rusage would count Python's too."""
    with tempfile.TemporaryFile() as listed, open(os.devnull, "w") as nowhere:
        subprocess.run(["seq", str(keys)], stdout=listed, check=True)
        listed.seek(0)
        start = time.monotonic()
        with subprocess.Popen([PLAIN_GYRE, "locate", ROOT / "examples/cluster.yml"],
                              stdin=subprocess.PIPE, stdout=nowhere) as locate:
            subprocess.run(["cat"], stdin=listed, stdout=locate.stdin, check=True)
            status = Path(f"/proc/{locate.pid}/status").read_text()
        peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
    print(f"gyre locate: {keys:10,} keys in {time.monotonic() - start:.2f} s, peak {peak:.1f} MB")


if __name__ == "__main__":
    print_rows(measure())
    print()
    stream(100_000)
    stream(10_000_000)
