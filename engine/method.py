"""The interface of the clustering methods. All points here are in the units of σ."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from modescope.engine.core.types import Floats, Indices, Labels, Mask, Points
from modescope.engine.density.bandwidth import Bandwidth, BandwidthShape, check_sigma


@dataclass(frozen=True, eq=False)
class Cloud:
    """A nonempty point set. The arrays are never modified, so any thread may read them."""

    points: Points
    ids: Indices
    """Ascending, and stable through edits, so that they can key a warm start."""
    weights: Floats | None = None
    """Nonnegative, and not all zero. A weight of 2 is equivalent to two equal rows."""


@dataclass(frozen=True, eq=False)
class DensitySpec:
    """A specification, for rendering, of the function f(x) = Σ w_i K(x − p_i) that a method uses."""

    points: Points
    weights: Floats | None
    kernel: str
    bandwidth: Bandwidth
    level: float | None = None
    """Where given, f = Σ w_i k(t_i) has no normalising constant, and the boundary is f = level. Else f is a density."""


@dataclass(frozen=True, eq=False)
class Trajectories:
    """The exact iterates of a sample of the points. A finished trajectory repeats its last position."""

    rows: Indices
    iterates: Floats
    """Shape (n_steps + 1, n_trajectories, n_features), starting with the seeds."""


@dataclass(frozen=True, eq=False)
class SupportVectors:
    """The rows with β > 0."""

    rows: Indices
    beta: Floats
    is_bounded: Mask
    """True where β = C."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Snapshot:
    """A method's state at one iteration. Every field that is not None is rendered."""

    iteration: int = 0
    progress: float = 1.0
    density_spec: DensitySpec | None = None
    labels: Labels | None = None
    trajectories: Trajectories | None = None
    support_vectors: SupportVectors | None = None


@dataclass(frozen=True, eq=False)
class ProbeResult:
    """A method's result for one query point."""

    summary: str
    """One line for the user, such as the trajectory's termination status, or R²(x) compared with R²."""
    label: int
    trajectory: Points | None = None
    """The iterates, the query first."""
    densities: Floats | None = None
    """f at each iterate."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Clustering(Snapshot, ABC):
    """A final result."""

    labels: Labels
    centres: Points
    """One row for each cluster: its mode, or a representative point."""
    centre_name: str = "centre"
    is_outlier: Mask | None = None
    """None if the method has no outliers."""
    unconverged_rows: Indices | None = None
    """The rows that cycled or hit the iteration limit."""

    @abstractmethod
    def predict(self, queries: Points) -> Labels:
        """Label new points. For the fitted points this gives `labels`."""

    @abstractmethod
    def probe_point(self, query: Floats) -> ProbeResult: ...


class SizeLimitError(ValueError):
    """The point count exceeds a method's size limit."""

    def __init__(self, method_title: str, count: int, limit: int) -> None:
        super().__init__(f"{method_title} takes at most {limit:,} points here, and the data has {count:,}.")
        self.limit = limit


type Stream[T] = Generator[Snapshot, None, T]


@dataclass(frozen=True, kw_only=True)
class Method[Model](ABC):
    """A method with its settings. Each setting is a number, a string, a tuple or None, so that it is serialisable.

    Construction raises ValueError for an invalid setting. `fit` and `label` may run on any thread, never modify their
    arguments, and are cancelled at `parallel.raise_if_cancelled`.
    """

    name: ClassVar[str]
    """As on the command line and in project files."""
    title: ClassVar[str]
    estimator_name: ClassVar[str]
    """The name of its class in `modescope.engine`."""
    uses_weights: ClassVar[bool] = False
    tunable_settings: ClassVar[tuple[str, ...]] = ("sigma",)
    """The settings for which None means "choose from the data". `fit` needs them all."""
    labelling_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that `fit` never reads, so that a change reruns only `label`."""

    sigma: float | None = None

    def __post_init__(self) -> None:
        if self.sigma is not None:
            check_sigma(self.sigma)

    @property
    def bandwidth_shape(self) -> BandwidthShape | None:
        """The `shape` setting of a method that can use H."""
        return getattr(self, "shape", None)

    @property
    def bandwidth(self) -> Bandwidth:
        if self.sigma is None:
            raise ValueError("sigma must be set before the method is fitted, got None.")
        return Bandwidth(self.sigma, self.bandwidth_shape)

    @property
    def unset_settings(self) -> tuple[str, ...]:
        """The settings that are still to be chosen from the data."""
        return tuple(name for name in self.tunable_settings if getattr(self, name) is None)

    def has_same_fit_settings(self, other: Method[Any]) -> bool:
        """Return whether a model fitted by `other` to the same cloud is valid for this method too."""
        names = (field.name for field in fields(self) if field.name not in self.labelling_settings)
        return type(other) is type(self) and all(getattr(self, name) == getattr(other, name) for name in names)

    @abstractmethod
    def get_size_limit(self, dimensions: int) -> int:
        """Return the max. point count that these settings support."""

    @abstractmethod
    def format_settings(self, count: int) -> str:
        """Return the settings in one line for a caption, as they apply to `count` points."""

    @abstractmethod
    def fit(self, cloud: Cloud, warm: Model | None = None, trajectory_count: int = 0) -> Stream[Model]:
        """Yield snapshots, whose cost is negligible when `trajectory_count` is 0, and return the model.

        `warm` is this method's model of any earlier cloud and settings. It saves time, and never changes the labels.
        """

    @abstractmethod
    def label(self, model: Model) -> Clustering: ...

    @abstractmethod
    def build_replay(self, model: Model) -> list[Snapshot]:
        """Return the snapshots from a cold start to `model`, a few hundred at most, for playback."""


type AnyMethod = Method[Any]
