"""Print the quality table of docs/tuning.md: the adjusted Rand index of each method with no arguments.

python tests/benchmarks/quality.py [--public FOLDER] [--seeds N] [--splits] [--speed]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import datasets, preprocessing
from sklearn.metrics import adjusted_rand_score

from modescope.engine import MeanShift, SupportVectorClustering
from modescope.engine.data.classes import compute_reference_classes
from modescope.engine.files.reading import read_file

ESTIMATORS = (MeanShift, SupportVectorClustering)
BACKGROUND = -1


def blobs(random, size, count, dimensions=2, gap=6.0, sizes=1.0, spreads=1.0):
    """Normal blobs, at least `gap` of their spreads apart. The largest is `sizes` and `spreads` times the least."""
    spread = spreads ** random.permutation(np.linspace(0, 1, count))
    shares = sizes ** random.permutation(np.linspace(0, 1, count))
    centres, room = np.zeros((1, dimensions)), gap * count ** (1 / dimensions) / 2
    while (placed := len(centres)) < count:
        centre = random.uniform(-room, room, dimensions)
        if (np.linalg.norm(centres - centre, axis=1) > gap * (spread[:placed] + spread[placed]) / 2).all():
            centres = np.vstack([centres, centre])
        else:
            room *= 1 + 0.02 / count
    classes = np.repeat(np.arange(count), np.round(size * shares / shares.sum()).astype(int))
    return centres[classes] + spread[classes, None] * random.normal(size=(len(classes), dimensions)), classes


def with_background(random, points, classes, share):
    extra = random.uniform(points.min(axis=0), points.max(axis=0), (int(share * len(points)), points.shape[1]))
    return np.vstack([points, extra]), np.append(classes, np.full(len(extra), BACKGROUND))


def with_far_outliers(random, points, classes, count):
    extra = random.normal(0, 1e4, (count, points.shape[1]))
    return np.vstack([points, extra]), np.append(classes, np.full(count, BACKGROUND))


def heavy_tails(random, size, count):
    """Student's t with three degrees of freedom."""
    centres, classes = blobs(random, count, count, gap=12)[0], np.arange(size) % count
    return centres[classes] + random.normal(size=(size, 2)) / np.sqrt(random.chisquare(3, (size, 1)) / 3), classes


def rounded(points, classes):
    return points.round(), classes


def side_by_side(*groups):
    return np.vstack(groups), np.repeat(np.arange(len(groups)), [len(group) for group in groups])


def spirals(random, size):
    classes, angles = np.arange(size) % 2, random.uniform(0.5, 3.5, size) * np.pi
    arms = angles / np.pi * np.exp(1j * (angles + np.pi * classes))
    return np.column_stack([arms.real, arms.imag]) + random.normal(0, 0.07, (size, 2)), classes


def one_group(points):
    return points, np.zeros(len(points), dtype=int)


def seed_of(random):
    return int(random.integers(2**31))


FAMILIES = {
    "3 blobs, 30 points": lambda r: blobs(r, 30, 3, gap=7),
    "30 touching blobs": lambda r: blobs(r, 3000, 30, gap=4.5),
    "Sizes 1 to 20": lambda r: blobs(r, 1000, 5, sizes=20),
    "Spreads 1 to 6": lambda r: blobs(r, 800, 4, spreads=6),
    "Blobs on 30% background": lambda r: with_background(r, *blobs(r, 800, 5, gap=7), 0.3),
    "Moons": lambda r: datasets.make_moons(400, noise=0.07, random_state=seed_of(r)),
    "Faint moons, 200 points": lambda r: datasets.make_moons(200, noise=0.1, random_state=seed_of(r)),
    "Rings": lambda r: datasets.make_circles(500, noise=0.05, factor=0.5, random_state=seed_of(r)),
    "Spirals": lambda r: spirals(r, 1000),
    "1 dimension": lambda r: blobs(r, 400, 3, 1, sizes=3, spreads=2),
    "5 dimensions": lambda r: blobs(r, 600, 4, 5, sizes=3, spreads=1.5),
    "20 dimensions": lambda r: blobs(r, 600, 4, 20, gap=8, sizes=3, spreads=1.5),
    "Heavy tails": lambda r: heavy_tails(r, 1000, 4),
    "Rounded to integers": lambda r: rounded(*blobs(r, 2000, 4)),
    "Blobs and 20 far outliers": lambda r: with_far_outliers(r, *blobs(r, 500, 4), 20),
    "A small, wide group far away": lambda r: side_by_side(r.normal(size=(500, 2)), r.normal(30, 4, (20, 2))),
    "One normal blob": lambda r: one_group(r.normal(size=(500, 2))),
    "Uniform square": lambda r: one_group(r.uniform(size=(500, 2))),
    "Uniform line": lambda r: one_group(r.uniform(size=(500, 1))),
}
# The size, the dimensions and the number of samples of the clouds that should each be one cluster.
NO_STRUCTURE = [(30, 1, 100), (30, 2, 100), (30, 20, 50), (300, 1, 50), (300, 2, 50), (300, 5, 20), (300, 20, 10)]
NO_STRUCTURE += [(3000, 2, 10), (3000, 3, 5), (100_000, 1, 5), (100_000, 2, 5)]


def scores(points, classes):
    """Background points belong to no class, so they are left out of the score."""
    scored = classes != BACKGROUND
    return [adjusted_rand_score(classes[scored], make().fit(points).labels_[scored]) for make in ESTIMATORS]


def show(title, row):
    print(f"| {title} | {' | '.join(f'{score:.2f}' for score in row)} |", flush=True)


def show_public(directory):
    rows = []
    for path in sorted([*directory.glob("fcps/*.arff"), *directory.glob("sipu/*.arff")]):
        dataset = read_file(path).get_dataset()
        rows.append(scores(dataset.coordinates, compute_reference_classes(dataset).codes))
        show(path.stem, rows[-1])
    show(f"**Mean of these {len(rows)}**", np.mean(rows, axis=0))


def show_generated(seeds):
    for title, family in FAMILIES.items():
        show(title, np.mean([scores(*family(np.random.default_rng(seed))) for seed in range(seeds)], axis=0))
    show("1M points in 500 blobs (one seed)", scores(*blobs(np.random.default_rng(0), 1_000_000, 500)))
    for title, load in ("Wine", datasets.load_wine), ("Iris", datasets.load_iris):
        points, classes = load(return_X_y=True)
        show(f"{title}, standardised", scores(preprocessing.scale(points), classes))


def show_false_splits():
    print("| Points | Dimensions | Samples | Mean shift | SVC |\n|---|---|---|---|---|")
    for size, dimensions, count in NO_STRUCTURE:
        random = np.random.default_rng([size, dimensions])
        clouds = [draw(size=(size, dimensions)) for draw in (random.uniform, random.normal) for _ in range(count)]
        splits = [sum(make().fit(points).labels_.max() > 0 for points in clouds) for make in ESTIMATORS]
        print(f"| {size:,} | {dimensions} | {len(clouds)} | {splits[0]} | {splits[1]} |", flush=True)


def show_speed():
    # The tests import this module for its data, without the benchmarks' directory on the path.
    from timing import mlpack_seconds, timed

    print("| Blobs, of 100k points in all | Auto and fit | mlpack, given the radius 2σ | Ratio |\n|---|---|---|---|")
    for count in (1, 3, 12, 40, 100):
        points = blobs(np.random.default_rng(0), 100_000, count)[0]
        sigma = MeanShift().fit(points).sigma_
        ours, theirs = timed(partial(MeanShift().fit, points))[0], mlpack_seconds(points, sigma)
        print(f"| {count} | {ours:.3f} s | {theirs:.3f} s | {ours / theirs:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--public", type=Path, help="a directory with the labelled ARFF files in fcps/ and sipu/")
    parser.add_argument("--seeds", type=int, default=10, help="how many samples to draw from each family")
    parser.add_argument("--speed", action="store_true", help="time Auto beside mlpack instead")
    parser.add_argument("--splits", action="store_true", help="count the splits of data with no structure instead")
    options = parser.parse_args()
    if options.speed:
        show_speed()
    elif options.splits:
        show_false_splits()
    else:
        print("| Data | Mean shift | SVC |\n|---|---|---|")
        if options.public:
            show_public(options.public)
        show_generated(options.seeds)


if __name__ == "__main__":
    main()
