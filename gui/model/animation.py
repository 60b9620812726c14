"""Scene states interpolated between the snapshots of a fit, for playback and export."""

import math
from dataclasses import dataclass, replace

import numpy as np

from modescope.engine.cluster.analysis import build_replay
from modescope.engine.method import ProbeResult, Snapshot
from modescope.engine.scene.colouring import Colouring
from modescope.engine.scene.state import SceneState
from modescope.gui.model.analysis_result import AnalysisResult


@dataclass(frozen=True, eq=False)
class Animation:
    """Immutable, so that a worker can export it."""

    snapshots: list[Snapshot]
    result: AnalysisResult

    def get_snapshot(self, position: float) -> Snapshot:
        return self.snapshots[math.ceil(position)]

    def build_scene_state(self, final_state: SceneState, position: float) -> SceneState:
        """Return `final_state` as it was at `position`, a fractional index into `snapshots`."""
        snapshot = self.get_snapshot(position)
        if snapshot.trajectories is not None and len(snapshot.trajectories.iterates) > 1 and (fraction := position % 1):
            iterates = snapshot.trajectories.iterates
            interpolated = iterates[-2] + fraction * (iterates[-1] - iterates[-2])
            snapshot = replace(
                snapshot,
                trajectories=replace(
                    snapshot.trajectories, iterates=np.concatenate([iterates[:-1], interpolated[None]])
                ),
            )
        colouring = self.result.colouring
        if snapshot.labels is not None:
            colouring = Colouring.from_labels(colouring.ids, snapshot.labels, colouring)
        caption = f"{final_state.caption} · iteration {snapshot.iteration:,}"
        iteration = np.interp(position, range(len(self.snapshots)), [item.iteration for item in self.snapshots])
        probe = final_state.probe and _advance_probe(final_state.probe, float(iteration))
        return replace(
            final_state,
            snapshot=snapshot,
            colouring=colouring,
            is_animating=snapshot.trajectories is not None,
            caption=caption,
            probe=probe,
        )


def _advance_probe(probe: ProbeResult, iteration: float) -> ProbeResult:
    """Return `probe` with the part of its trajectory that remains after `iteration`."""
    if probe.trajectory is None:
        return probe
    trajectory = probe.trajectory[min(int(iteration), len(probe.trajectory) - 1) :].copy()
    if len(trajectory) > 1:
        trajectory[0] += iteration % 1 * (trajectory[1] - trajectory[0])
    return ProbeResult(probe.summary, probe.label, trajectory)


def build_animation(result: AnalysisResult) -> Animation:
    """Replay the fit. This is slow, so call it on a worker thread."""
    return Animation(build_replay(result.fit), result)
