"""Union-find on an array of parent indices."""

from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.types import Indices


@jit_inline
def find_root(parents: Indices, i: int) -> int:
    while parents[i] != i:
        parents[i] = parents[parents[i]]
        i = parents[i]
    return i


@jit_no_alloc
def union_pairs(parents: Indices, pairs: Indices) -> None:
    """Unite each pair, then set every item's parent to the lowest index in its connected component."""
    for a, b in pairs:
        root_a, root_b = find_root(parents, a), find_root(parents, b)
        parents[max(root_a, root_b)] = min(root_a, root_b)
    for i in range(len(parents)):
        parents[i] = parents[parents[i]]
