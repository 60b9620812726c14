"""The immutable result of one analysis run."""

from dataclasses import dataclass

from modescope.engine.cluster.analysis import FitResult
from modescope.engine.data.dataset import Dataset
from modescope.engine.project.model import Analysis
from modescope.engine.scene.colouring import Colouring


@dataclass(frozen=True, eq=False)
class AnalysisResult:
    """A fit and its colouring, with the dataset and analysis that produced them."""

    dataset: Dataset
    analysis: Analysis
    fit: FitResult
    colouring: Colouring
    elapsed_seconds: float
    """The duration of the run. A run that reuses the model reports at least the duration of the original fit."""
