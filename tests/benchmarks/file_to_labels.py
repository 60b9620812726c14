"""Time a CSV's way to a label file, as whole processes: Modescope, and pandas with scikit-learn.

    python tests/benchmarks/file_to_labels.py [--rows N] [--coordinates 2 5]

The table has five columns, of which the first few are clustered on. Peak memory is measured where the system tells it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COLUMNS = "abcde"
BLOBS = 12
# The flat kernel's radius that matches a Gaussian is 2σ.
SIGMA = 1.5

MAKE = f"""
import sys, numpy as np
random = np.random.default_rng(int(sys.argv[3]))
rows = int(sys.argv[2])
points = random.uniform(0, 60, ({BLOBS}, 5))[random.integers({BLOBS}, size=rows)] + random.normal(size=(rows, 5))
np.savetxt(sys.argv[1], points, fmt="%.5f", delimiter=",", header="{",".join(COLUMNS)}", comments="")
"""
PEER = f"""
import sys, pandas
from sklearn.cluster import MeanShift
table = pandas.read_csv(sys.argv[1])
table["cluster"] = MeanShift(bandwidth={2 * SIGMA}, bin_seeding=True).fit(table[sys.argv[2].split(",")]).labels_
table.to_csv(sys.argv[3], index=False)
"""
AGREEMENT = """
import sys, pandas
from sklearn.metrics import adjusted_rand_score
print(f"{adjusted_rand_score(*(pandas.read_csv(path)['cluster'] for path in sys.argv[1:])):.4f}")
"""


def measure(*arguments):
    """Return the seconds and the peak megabytes of a Python process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    if hasattr(os, "wait4"):
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    else:
        megabytes = float("nan")
    if process.wait():
        sys.exit(f"This failed: {arguments}")
    return time.perf_counter() - start, megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--coordinates", type=int, nargs="+", default=[2, 5])
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        table, small, ours, theirs = (Path(directory) / f"{name}.csv" for name in ("table", "small", "ours", "theirs"))
        measure("-c", MAKE, table, given.rows, given.seed)
        measure("-c", MAKE, small, min(given.rows, 30_000), given.seed)
        print("| Coordinates | Modescope | pandas and scikit-learn | Faster by | ARI between them |")
        print("|---|---|---|---|---|")
        for count in given.coordinates:
            columns = ",".join(COLUMNS[:count])
            command = ["-m", "modescope.main", "cluster", "--columns", columns, "--sigma", SIGMA, "--labels", ours]
            measure(*command, small)  # compiles the loops, if this is the first start
            our_time, our_memory = measure(*command, table)
            their_time, their_memory = measure("-c", PEER, table, columns, theirs)
            agreement = subprocess.check_output([sys.executable, "-c", AGREEMENT, ours, theirs], text=True).strip()
            print(
                f"| {count} | {our_time:.1f} s, {our_memory:.0f} MB | {their_time:.1f} s, {their_memory:.0f} MB "
                f"| {their_time / our_time:.1f}× | {agreement} |"
            )


if __name__ == "__main__":
    main()
