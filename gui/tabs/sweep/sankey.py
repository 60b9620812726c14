"""The Sankey layout of a sweep: links from each cluster to the clusters at the next larger σ."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Floats, Indices
from modescope.engine.tuning.sweep import ClusterTransition, SweepResult

type VerticalRange = tuple[float, float]
"""From the bottom to the top, within 0 to 1."""

# More links than this would be less than a pixel apart.
_MAX_CLUSTER_COUNT = 36
# The fraction of the height that the nodes fill. The rest is the gaps between them.
_FILLED_HEIGHT_FRACTION = 0.6
_MIN_NODE_HEIGHT = 0.007


@dataclass(frozen=True)
class SankeyLink:
    column: int
    source_label: int
    """The source cluster, at `column`."""
    source_range: VerticalRange
    target_range: VerticalRange


def compute_sankey_layout(sweep: SweepResult, row: int) -> list[SankeyLink]:
    """Lay out the columns in descending σ, with each cluster next to the target that receives most of its points."""
    links: dict[int, list[ClusterTransition]] = defaultdict(list)
    for link in sweep.find_transitions(row, _MAX_CLUSTER_COUNT):
        links[link.column].append(link)
    layout: list[SankeyLink] = []
    target_ranges = np.zeros((0, 2))
    for column, trial in reversed(list(enumerate(sweep.trials[row]))):
        raise_if_cancelled()
        if trial is not None:
            sizes = trial.cluster_sizes[:_MAX_CLUSTER_COUNT]
            node_ranges = _stack_nodes(
                sizes / len(trial.labels), _order_nodes(len(sizes), links[column], target_ranges)
            )
            layout += _build_links(links[column], node_ranges, target_ranges)
            target_ranges = node_ranges
    return layout


def _order_nodes(count: int, links: list[ClusterTransition], target_ranges: Floats) -> Indices:
    """Return the clusters from bottom to top. Among those with the same target, the largest are in the middle."""
    targets = np.full(count, np.inf)
    for link in sorted(links, key=lambda link: link.point_count):
        targets[link.source] = target_ranges[link.target, 0]
    ranks = np.arange(count)
    for target in np.unique(targets):
        siblings = np.arange(np.count_nonzero(targets == target))
        ranks[targets == target] = np.where(siblings % 2, -siblings, siblings)
    return np.lexsort((ranks, targets))


def _stack_nodes(fractions: Floats, order: Indices) -> Floats:
    """Return each node's vertical range, with a height proportional to its fraction of the points."""
    thickness = np.maximum(_FILLED_HEIGHT_FRACTION * fractions, _MIN_NODE_HEIGHT)
    gap = (1 - thickness.sum()) / max(len(fractions), 1)
    tops = np.empty(len(fractions))
    tops[order] = np.cumsum(thickness[order] + gap) - gap / 2
    return np.column_stack([tops - thickness, tops])


def _build_links(links: list[ClusterTransition], source_ranges: Floats, target_ranges: Floats) -> Iterator[SankeyLink]:
    links = sorted(links, key=lambda link: (source_ranges[link.source, 0], target_ranges[link.target, 0]))
    starts, ends = (
        _split_node_ranges(links, source_ranges, lambda link: link.source),
        _split_node_ranges(links, target_ranges, lambda link: link.target),
    )
    return (
        SankeyLink(link.column, link.source, *node_ranges)
        for link, *node_ranges in zip(links, starts, ends, strict=True)
    )


def _split_node_ranges(
    links: list[ClusterTransition], node_ranges: Floats, get_cluster: Callable[[ClusterTransition], int]
) -> Iterator[VerticalRange]:
    """Divide each node's range among its links, in order."""
    totals = np.bincount([get_cluster(link) for link in links], [link.point_count for link in links], len(node_ranges))
    offsets = node_ranges[:, 0].copy()
    for link in links:
        cluster = get_cluster(link)
        bottom = float(offsets[cluster])
        offsets[cluster] += (node_ranges[cluster, 1] - node_ranges[cluster, 0]) * link.point_count / totals[cluster]
        yield bottom, float(offsets[cluster])
