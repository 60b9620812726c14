"""Trajectories with every iterate recorded, for display and for the probe."""

import numpy as np

from modescope.engine.cluster.mean_shift.iteration import compute_shift, copy_vector
from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.parallel import CPU_COUNT, map_chunks, raise_if_cancelled
from modescope.engine.core.polling import WORK_PER_POLL, get_poll_address, poll_cancellation
from modescope.engine.core.types import Floats, Mask, Points
from modescope.engine.density.kernel_sum import KernelSum, KernelSumData, allocate_workspace
from modescope.engine.spatial.kdtree_queries import Workspace

# The minimum work for one step of all a chunk's trajectories that outweighs the overhead of a thread.
_MIN_CHUNK_WORK = 50_000
# Memory is allocated for this many coordinates at a time, since most trajectories converge long before `max_steps`.
_COORDINATES_PER_BATCH = 1 << 21
# A trajectory cycles if it returns to an earlier iterate within this fraction of its step length.
_CYCLE_TOLERANCE = 1e-7


def trace_trajectories(kernel_sum: KernelSum, starts: Points, max_steps: int, step_tolerance: float) -> Floats:
    """Return the iterates as (max_steps + 1, n_starts, d), or fewer once every step is within `step_tolerance`."""
    batches, steps_per_batch = [starts[None]], max(_COORDINATES_PER_BATCH // max(starts.size, 1), 1)
    for completed_steps in range(0, max_steps, steps_per_batch):
        batches.append(
            _trace_batch(
                kernel_sum, batches[-1][-1], min(steps_per_batch, max_steps - completed_steps), step_tolerance
            )[1:]
        )
        if len(batches[-1]) < steps_per_batch:
            break
    return np.concatenate(batches)


def _trace_batch(kernel_sum: KernelSum, starts: Points, max_steps: int, step_tolerance: float) -> Floats:
    iterates = np.empty((max_steps + 1, *starts.shape))
    iterates[0] = starts

    def trace_range(start: int, stop: int) -> tuple[slice, int]:
        is_moving, shift, workspace = (
            np.ones(len(starts), np.bool_),
            np.empty(starts.shape[1]),
            allocate_workspace(kernel_sum.data),
        )
        return slice(start, stop), _trace_chunk(
            kernel_sum.data, iterates, start, stop, step_tolerance, is_moving, shift, workspace, get_poll_address()
        )

    chunks = map_chunks(
        trace_range, len(starts), max(-(-len(starts) // CPU_COUNT), _MIN_CHUNK_WORK // kernel_sum.work_per_query)
    )
    raise_if_cancelled()
    max_step_count = max((step_count for _, step_count in chunks), default=0)
    for chunk, step_count in chunks:
        iterates[step_count + 1 : max_step_count + 1, chunk] = iterates[step_count, chunk]
    return iterates[: max_step_count + 1]


@jit_no_alloc
def _trace_chunk(
    data: KernelSumData,
    iterates: Floats,
    start: int,
    stop: int,
    step_tolerance: float,
    is_moving: Mask,
    shift: Floats,
    workspace: Workspace,
    poll_address: int,
) -> int:
    work = 0
    for step in range(len(iterates) - 1):
        has_moved = False
        for trajectory in range(start, stop):
            x, next_iterate = iterates[step, trajectory], iterates[step + 1, trajectory]
            copy_vector(next_iterate, x)
            if not is_moving[trajectory]:
                continue
            _, length, cost = compute_shift(data, x, shift, workspace)
            is_moving[trajectory] = length > step_tolerance
            if is_moving[trajectory]:
                has_moved = True
                for axis in range(len(x)):
                    next_iterate[axis] += shift[axis]
            work += cost
            if work > WORK_PER_POLL:
                work = 0
                if poll_cancellation(poll_address):
                    return step
        if not has_moved:
            return step
    return len(iterates) - 1


def find_cycle(trajectory: Points) -> tuple[int, int] | None:
    """Return the step from which `trajectory` repeats and its period, or None."""
    if len(trajectory) < 3:
        return None
    tolerance = _CYCLE_TOLERANCE * np.linalg.norm(trajectory[-1] - trajectory[-2])
    recurrences = np.flatnonzero(np.linalg.norm(trajectory[:-1] - trajectory[-1], axis=1) < tolerance)
    if not len(recurrences):
        return None
    period = len(trajectory) - 1 - int(recurrences[-1])
    return int(np.argmax(np.linalg.norm(trajectory[period:] - trajectory[:-period], axis=1) < tolerance)), period
