"""The kernel sum and the mean-shift terms at one query, by traversal of a k-d tree."""

from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.simd import (
    LANE_COUNT,
    Float64x8,
    broadcast,
    get_lane_indices,
    load_vector,
    mask_le,
    reduce_sum,
    select_le,
    store_vector,
)
from modescope.engine.core.simd_blocks import BLOCK_SIZE, compute_block_squared_distances, load_block_offsets
from modescope.engine.core.types import Floats, Indices
from modescope.engine.density.kernels import KernelCoefficients, evaluate_profiles
from modescope.engine.spatial.kdtree import (
    START,
    STOP,
    KDTree,
)
from modescope.engine.spatial.kdtree_queries import (
    Workspace,
    find_nodes_in_range,
)


@jit_inline
def _evaluate_weighted_profiles(
    tree: KDTree, coefficients: KernelCoefficients, squared_cutoff: float, t: Float64x8, first: int, stop: int
) -> tuple[Float64x8, Float64x8]:
    """Return w k and w g for the eight points from `first` on, with 0 for those past `stop` or the cutoff."""
    weight = load_vector(tree.columns, (len(tree.columns) - 1) * tree.columns.shape[1] + first)
    weight = select_le(t, squared_cutoff, select_le(get_lane_indices(), stop - 1 - first, weight, 0.0), 0.0)
    k, g = (1 - t, broadcast(1.0)) if _is_flat(coefficients) else evaluate_profiles(coefficients, t)
    return k * weight, g * weight


@jit_inline
def _is_flat(coefficients: KernelCoefficients) -> bool:
    return not coefficients[0] and coefficients[2] == 0


@jit_inline
def _sum_low_dimensional(
    tree: KDTree,
    coefficients: KernelCoefficients,
    squared_cutoff: float,
    x: Floats,
    nodes: Indices,
    partial_sums: Floats,
) -> tuple[Float64x8, Float64x8]:
    """In up to three dimensions, every sum stays in a register."""
    columns, stride, dimensions = tree.columns, tree.columns.shape[1], len(x)
    kernel_sums = shift_denominators = sum_x = sum_y = sum_z = dy = dz = broadcast(0.0)
    x0, y0, z0 = x[0], x[min(1, dimensions - 1)], x[min(2, dimensions - 1)]
    for node in nodes:
        stop = tree.nodes[node, STOP]
        for i in range(tree.nodes[node, START], stop, LANE_COUNT):
            dx = load_vector(columns, i) - x0
            if dimensions > 1:
                dy = load_vector(columns, stride + i) - y0
            if dimensions > 2:
                dz = load_vector(columns, 2 * stride + i) - z0
            k, g = _evaluate_weighted_profiles(tree, coefficients, squared_cutoff, dx * dx + dy * dy + dz * dz, i, stop)
            kernel_sums, shift_denominators = kernel_sums + k, shift_denominators + g
            sum_x, sum_y, sum_z = sum_x + g * dx, sum_y + g * dy, sum_z + g * dz
    store_vector(partial_sums, 0, sum_x)
    store_vector(partial_sums, LANE_COUNT, sum_y)
    store_vector(partial_sums, 2 * LANE_COUNT, sum_z)
    return kernel_sums, shift_denominators


@jit_inline
def _sum_high_dimensional(
    tree: KDTree,
    coefficients: KernelCoefficients,
    squared_cutoff: float,
    x: Floats,
    nodes: Indices,
    partial_sums: Floats,
) -> tuple[Float64x8, Float64x8]:
    columns, stride = tree.columns, tree.columns.shape[1]
    kernel_sums = shift_denominators = broadcast(0.0)
    for axis in range(len(x)):
        store_vector(partial_sums, axis * LANE_COUNT, broadcast(0.0))
    for node in nodes:
        stop = tree.nodes[node, STOP]
        for i in range(tree.nodes[node, START], stop, BLOCK_SIZE):
            ta, tb, tc, td = compute_block_squared_distances(columns, i, x)
            # In high dimensions, many nodes whose boxes intersect the cutoff ball have no point inside it.
            if (
                not mask_le(ta, squared_cutoff)
                | mask_le(tb, squared_cutoff)
                | mask_le(tc, squared_cutoff)
                | mask_le(td, squared_cutoff)
            ):
                continue
            ka, ga = _evaluate_weighted_profiles(tree, coefficients, squared_cutoff, ta, i, stop)
            kb, gb = _evaluate_weighted_profiles(tree, coefficients, squared_cutoff, tb, i + LANE_COUNT, stop)
            kc, gc = _evaluate_weighted_profiles(tree, coefficients, squared_cutoff, tc, i + 2 * LANE_COUNT, stop)
            kd, gd = _evaluate_weighted_profiles(tree, coefficients, squared_cutoff, td, i + 3 * LANE_COUNT, stop)
            kernel_sums, shift_denominators = kernel_sums + ka + kb + kc + kd, shift_denominators + ga + gb + gc + gd
            for axis in range(len(x)):
                a, b, c, d = load_block_offsets(columns, axis * stride + i, x[axis])
                store_vector(
                    partial_sums,
                    axis * LANE_COUNT,
                    load_vector(partial_sums, axis * LANE_COUNT) + ga * a + gb * b + gc * c + gd * d,
                )
    return kernel_sums, shift_denominators


@jit_no_alloc
def evaluate_tree_sum(
    tree: KDTree,
    coefficients: KernelCoefficients,
    squared_cutoff: float,
    x: Floats,
    shift_numerator: Floats,
    workspace: Workspace,
) -> tuple[float, float, int]:
    """Set `shift_numerator` to Σ w g (p − x) over t ≤ `squared_cutoff`. Return Σ w k, Σ w g and the points read."""
    _, _, nodes, boxes, moments = tree
    node_lists, partial_sums = workspace
    # With a constant g, a node entirely within the cutoff is summed exactly from its moments.
    tested_count, partial_count, contained_count = find_nodes_in_range(
        tree, x, squared_cutoff, _is_flat(coefficients), node_lists
    )
    partial_nodes, read_count = node_lists[1, :partial_count], LANE_COUNT * tested_count
    if len(x) > 3:
        kernel_sums, shift_denominators = _sum_high_dimensional(
            tree, coefficients, squared_cutoff, x, partial_nodes, partial_sums
        )
    else:
        kernel_sums, shift_denominators = _sum_low_dimensional(
            tree, coefficients, squared_cutoff, x, partial_nodes, partial_sums
        )
    for node in partial_nodes:
        read_count += nodes[node, STOP] - nodes[node, START]

    kernel_sum, shift_denominator = reduce_sum(kernel_sums), reduce_sum(shift_denominators)
    for node in node_lists[2, :contained_count]:
        kernel_sum, shift_denominator = (
            kernel_sum + moments[node, 0] - moments[node, 1],
            shift_denominator + moments[node, 0],
        )
    for axis in range(len(x)):
        component = reduce_sum(load_vector(partial_sums, axis * LANE_COUNT))
        for node in node_lists[2, :contained_count]:
            offset = boxes[node, 2, axis] - x[axis]
            component, kernel_sum = component + moments[node, 0] * offset, kernel_sum - moments[node, 0] * offset**2
        shift_numerator[axis] = component
    return max(kernel_sum, 0.0), shift_denominator, read_count
