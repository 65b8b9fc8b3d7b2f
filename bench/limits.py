"""How far each headline kernel is from the limits of the processor's arithmetic and of memory.

Valgrind counts the floating-point instructions that the kernels execute. The arithmetic limit is the time
that the busiest pipe of a Zen 3 core needs for them. The memory limit is the time that NumPy takes to
read as many bytes as the kernels must read, or write if that is more: the two overlap.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

import inputs
import numpy as np
from harness import best_times, duration

import condbias as cb
from condbias import special

HERTZ = 3.2e9
# By pattern of the mnemonic: the pipes that it may use, and the cycles for which it takes one pair of them.
COSTS = {
    r"vsqrt": ("divider", 8.5),
    r"vdiv": ("divider", 4.5),
    r"vf(n?m)|vmul": ("multipliers", 0.5),
    r"vadd|vsub": ("adders", 0.5),
    r"v(?!mov|broadcast|zero)": ("any", 0.5),
}


def work(rng, scale):
    """Each row's call, its points or fits, and the numbers that it reads or writes for each."""
    points, fits = 10**6 // scale, 10**5 // scale
    h, k = rng.uniform(-3, 3, (2, points))
    rho = rng.uniform(-0.92, 0.92, points)
    yield "1. `orthant`", lambda: special.orthant(h, k, rho), points, 3
    yield "2. `truncated_moments`", lambda: special.truncated_moments(h, np.inf), points, 2
    yield "3. `bivariate_moments`", lambda: special.bivariate_moments(h, np.inf, k, np.inf, rho), points, 5

    def plain(value, error):
        influence = cb.consensus(value, error).influence()
        return influence.bias, influence.std_error

    for name, shared, passes in (("shared", True, 3), ("own", False, 6)):
        data = inputs.exact_results(rng, (fits, 57), shared)
        yield f"4. {name} errors", lambda data=data: plain(*data), fits, 57 * passes

    for name, method, count in (("5. pairwise", "pairwise", fits // 5), ("6. joint", "joint", fits // 50)):
        value, error, lower = inputs.like_the_paper(rng, count)
        options = {"value": value, "error": error, "lower": lower, "method": method}

        def biases(options=options):
            return cb.consensus(**options, group=inputs.PAPER_GROUPS).influence().bias

        yield name, biases, count, 57 * 4

    y, X, variance = inputs.regression(rng, fits, 10, fits // 100)
    yield "7. `predict`, a unit", lambda: cb.predict(y, X, variance=variance).influence().bias, fits, 38


@cache
def mnemonics(library):
    listing = subprocess.run(["objdump", "-d", "--no-show-raw-insn", library], capture_output=True, text=True)
    lines = re.findall(r"^ *([0-9a-f]+):\t(\w+)", listing.stdout, re.MULTILINE)
    return {int(address, 16): mnemonic for address, mnemonic in lines}


def executed(profile):
    """How often the kernels executed each instruction."""
    counts, library, is_call = Counter(), "", False
    for line in profile.read_text().splitlines():
        if line.startswith("ob="):
            library = line[3:]
        elif line.startswith("0x") and not is_call and "_kernels" in library:
            address, count = line.split()
            counts[mnemonics(library).get(int(address, 16), "")] += int(count)
        is_call = line.startswith("calls=")
    return counts


def least_seconds(counts):
    cycles = Counter()
    for mnemonic, count in counts.items():
        for pattern, (pipes, cost) in COSTS.items():
            if re.match(pattern, mnemonic):
                cycles[pipes] += cost * count
                break
    cycles["any"] = (cycles["any"] + cycles["multipliers"] + cycles["adders"]) / 2
    return max(cycles.values()) / HERTZ


def count_rows(scale):
    """The instructions of each row, on inputs that are `scale` times smaller."""
    with tempfile.TemporaryDirectory() as folder:
        options = (
            "--dump-instr=yes --dump-line=no --compress-pos=no --compress-strings=no --dump-before=getppid"
        )
        command = ["valgrind", "--tool=callgrind", *options.split(), f"--callgrind-out-file={folder}/part"]
        subprocess.run([*command, sys.executable, __file__, str(scale)], check=True, capture_output=True)
        parts = sorted(Path(folder).glob("part.*"), key=lambda path: int(path.suffix[1:]))
        return [executed(part) for part in parts[1:]]


def measure(rng, only, scale=20):
    if not (shutil.which("valgrind") and shutil.which("objdump")):
        print("Valgrind or objdump is not installed.")
        return True
    source = np.ones(1 << 24)
    (reading,) = best_times([lambda: source @ source])
    print("| Work | Time | Arithmetic limit | Memory limit | Time over the larger |\n|---|---|---|---|---|")
    for (name, call, count, numbers), counts in zip(work(rng, 1), count_rows(scale), strict=True):
        if only in name:
            time = best_times([call])[0] / count
            limits = least_seconds(counts) * scale / count, numbers * reading / len(source)
            print(f"| {name} | {' | '.join(map(duration, (time, *limits)))} | {time / max(limits):.1f}× |")
    return True


if __name__ == "__main__":
    # Valgrind starts a new count at each call of getppid.
    os.getppid()
    for _, call, *_ in work(np.random.default_rng(), int(sys.argv[1])):
        call()
        os.getppid()
