"""Print Modescope's speed beside its peers', each ratio from this one run.

python tests/benchmarks/speed.py [PART ...] [--seed N] [--no-check]
"""

import argparse
import os
import sys
import tracemalloc
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from agreement import mean_shift_agreement, svc_agreement
from inputs import HARD, blobs
from timing import duration, libsvm_seconds, mlpack_seconds, print_comparison, print_header, print_row, size, timed

from modescope.engine import MeanShift, SupportVectorClustering
from modescope.engine.cluster.kernel_kmeans.method import KernelKMeansMethod
from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.density.grid_evaluation import evaluate_on_grid
from modescope.engine.files.reading import read_file

COMPARISON_COLUMNS = "Work", "Modescope", "Peer", "Ratio", "Aim"
OUTLIER_FRACTION = 0.1
LARGE_FILES = {"03_storm.csv": 100.0, "mopsi-finland.arff": 500.0, "mopsi-joensuu.arff": 0.01}


def fit_seconds(estimator, points):
    """The first fit loads the compiled loops, and is not counted."""
    estimator.fit(points)
    return timed(lambda: estimator.fit(points))[0]


def compare_mean_shift(work, points, sigma, kernel, aim, check):
    estimator = MeanShift(sigma=sigma, kernel=kernel)
    ours, theirs = fit_seconds(estimator, points), mlpack_seconds(points, sigma, kernel)
    print_comparison(work, ours, theirs, aim, mean_shift_agreement(points, estimator) if check else "")


def compare_svc(work, points, sigma, fraction, aim, check, peer_rows=None):
    estimator = SupportVectorClustering(sigma=sigma, C=1 / max(fraction * len(points), 1))
    ours, theirs = fit_seconds(estimator, points), libsvm_seconds(points[:peer_rows], sigma, fraction)
    print_comparison(work, ours, theirs, aim, f"{svc_agreement(points, estimator):.1%}" if check else "")


def mean_shift(seed, check):
    print_header(*COMPARISON_COLUMNS, "Agreement")
    flat = [(2, 10_000, 3), (2, 100_000, 20), (2, 1_000_000, 50)]
    deep = [(3, 100_000, 5), (5, 20_000, 2), (8, 20_000, 2), (16, 20_000, 2)]
    for dimensions, count, aim in flat + deep:
        points, sigma = blobs(count, seed, dimensions)
        for kernel, width in ("gaussian", sigma), ("epanechnikov", 2 * sigma):
            compare_mean_shift(
                f"Mean shift, {dimensions}-D, {size(count)}, {kernel}", points, width, kernel, aim, check
            )


def svc(seed, check):
    print_header(*COMPARISON_COLUMNS, "Agreement")
    for dimensions, count, aim in (2, 1_000, 1), (2, 10_000, 5), (2, 50_000, 20), (8, 10_000, 3):
        compare_svc(
            f"SVC, {dimensions}-D, {size(count)}", *blobs(count, seed, dimensions), OUTLIER_FRACTION, aim, check
        )
    compare_svc("SVC, 2-D, 1M, the peer on 50k", *blobs(1_000_000, seed), OUTLIER_FRACTION, 2, check, peer_rows=50_000)


def others(seed, check):
    from KDEpy import FFTKDE

    print_header(*COMPARISON_COLUMNS)
    points, sigma = blobs(100_000, seed)
    extent = (points[:, 0].min(), points[:, 0].max(), points[:, 1].min(), points[:, 1].max())
    ours = timed(lambda: evaluate_on_grid(points, None, "gaussian", sigma**2 * np.eye(2), extent, (512, 512)))[0]
    print_comparison("Density on 512², 100k", ours, timed(lambda: FFTKDE(bw=sigma).fit(points).evaluate(512))[0], 2)
    ours = fit_seconds(MeanShift(), points)
    print_comparison("Auto and mean shift, 100k, the peer given σ", ours, mlpack_seconds(points, sigma), 0.5)


def live(seed, check):
    import window

    print_header(*COMPARISON_COLUMNS)
    with window.open_window() as driver:
        for count, aim in (100_000, 5), (1_000_000, 30):
            points, sigma = blobs(count, seed)
            theirs = mlpack_seconds(points, sigma)
            driver.open_points(points, MeanShiftMethod(sigma=sigma))
            print_comparison(f"Drag, mean shift, {size(count)}", window.drag_seconds(driver), theirs, aim)
            print_comparison(
                f"Slide σ, mean shift, {size(count)}", window.slide_seconds(driver, "σ slider"), theirs, aim / 2
            )
        points, sigma = blobs(10_000, seed)
        theirs = libsvm_seconds(points, sigma, OUTLIER_FRACTION)
        driver.open_points(points, SvcMethod(sigma=sigma, outlier_share=OUTLIER_FRACTION))
        print_comparison("Drag, SVC, 10k", window.drag_seconds(driver), theirs, 10)
        for name in "σC":
            print_comparison(f"Slide {name}, SVC, 10k", window.slide_seconds(driver, f"{name} slider"), theirs, 5)


def small(seed, check):
    import window

    print_header("Drag, 2k points", "Mouse to painted result", "Results a second")
    points, sigma = blobs(2_000, seed)
    methods = {
        "Mean shift, gaussian": MeanShiftMethod(sigma=sigma),
        "Mean shift, epanechnikov": MeanShiftMethod(sigma=2 * sigma, kernel="epanechnikov"),
        "SVC": SvcMethod(sigma=sigma, outlier_share=OUTLIER_FRACTION),
        "Kernel k-means, 6 clusters": KernelKMeansMethod(sigma=3 * sigma, n_clusters=6),
    }
    with window.open_window() as driver:
        for title, method in methods.items():
            driver.open_points(points, method)
            print_row(title, duration(window.drag_seconds(driver)), f"{window.drag_rate(driver):.0f}")


def launch(seed, check):
    import window

    print_header(*COMPARISON_COLUMNS)
    window.launch(window.OUR_WINDOW)
    ours, theirs = (
        np.median([timed(partial(window.launch, program))[0] for _ in range(3)])
        for program in (window.OUR_WINDOW, window.BARE_WINDOW)
    )
    print_comparison("Launch to the first clustered frame", ours, theirs, 1 / 3)


def hard(seed, check):
    print_header(*COMPARISON_COLUMNS, "Agreement")
    cases = {name: (family(100_000, seed), family(10_000, seed)) for name, family in HARD.items()}
    directory = Path(os.environ.get("MODESCOPE_DATA", Path(__file__).parents[3] / "shared" / "data")) / "large"
    for name, sigma in LARGE_FILES.items() if directory.is_dir() else ():
        cases[name] = ((read_file(directory / name).get_dataset().coordinates, sigma),) * 2
    for name, ((points, sigma), _) in cases.items():
        for kernel, width in ("gaussian", sigma), ("epanechnikov", 2 * sigma):
            compare_mean_shift(f"Mean shift, {name}, {size(len(points))}, {kernel}", points, width, kernel, 1, check)
    # A raster over far-flung points would be too large, so the tests check these labels on smaller cases.
    for name, (_, (points, sigma)) in cases.items():
        compare_svc(f"SVC, {name}, {size(len(points))}", points, sigma, OUTLIER_FRACTION, 1, False)
    for name, fraction in ("C ≥ 1", 0.0), ("p = 0.7", 0.7):
        compare_svc(f"SVC, {name}, 10k", *blobs(10_000, seed), fraction, 1, False)


def growth(seed, check):
    print_header("Mean shift", "Time", "Peak memory over the array's")
    for (kernel, width), dimensions in product((("gaussian", 1), ("epanechnikov", 2)), (2, 3)):
        for count in 100_000, 1_000_000, 10_000_000:
            points, sigma = blobs(count, seed, dimensions)
            estimator = partial(MeanShift, sigma=width * sigma, kernel=kernel)
            seconds = fit_seconds(estimator(), points)
            tracemalloc.start()
            estimator().fit(points)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print_row(f"{dimensions}-D, {size(count)}, {kernel}", duration(seconds), f"{peak / points.nbytes:.1f}×")


PARTS = {part.__name__: part for part in (mean_shift, svc, others, live, small, launch, hard, growth)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--seed", type=int, default=0, help="for the data")
    parser.add_argument("--no-check", action="store_true", help="skip brute force, which takes most of the time")
    options = parser.parse_args()
    for name in options.parts or PARTS:
        PARTS[name](options.seed, not options.no_check)
