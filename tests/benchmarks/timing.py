"""Timing ourselves and the peers."""

import io
import os
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np

# Repeat a call until it has had this many seconds, or this many repeats.
MIN_TOTAL_SECONDS, MAX_REPEATS = 1.0, 15


def timed(call):
    """Return the median seconds of a call, and its result."""
    times = []
    while sum(times) < MIN_TOTAL_SECONDS and len(times) < MAX_REPEATS:
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return statistics.median(times), result


def mlpack_seconds(points, sigma, kernel="gaussian"):
    """mlpack has the flat kernel only. A radius of 2σ smooths about as much as the Gaussian."""
    radius = 2 * sigma if kernel == "gaussian" else sigma
    serialized = io.BytesIO()
    np.save(serialized, points)
    command = [os.environ["MLPACK_PYTHON"], Path(__file__).with_name("mlpack_peer.py"), str(radius)]
    return float(subprocess.run(command, input=serialized.getvalue(), stdout=subprocess.PIPE, check=True).stdout)


def libsvm_seconds(points, sigma, outlier_fraction):
    # The interpreter that runs mlpack imports this module too, and has no scikit-learn.
    from sklearn.svm import OneClassSVM

    machine = OneClassSVM(gamma=1 / (2 * sigma**2), nu=max(outlier_fraction, 1 / len(points)))
    return timed(lambda: machine.fit(points))[0]


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def size(count):
    return f"{count // 10**6}M" if count >= 10**6 else f"{count // 1000}k"


def print_header(*titles):
    print("", "| " + " | ".join(titles) + " |", "|" + "---|" * len(titles), sep="\n", flush=True)


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_comparison(work, ours, theirs, aim, *more):
    ratio = theirs / ours
    shown = f"{ratio:.0f}×" if ratio >= 100 else f"{ratio:.3g}×"
    print_row(work, duration(ours), duration(theirs), shown, f"{aim:.3g}×" + (" (short)" if ratio < aim else ""), *more)
