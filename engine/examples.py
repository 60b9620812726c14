"""The projects of the Examples menu. Each is a file resources/examples/INDEX-NAME.toml."""

from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import msgspec
import numpy as np

from modescope.engine.data.dataset import Dataset
from modescope.engine.data.generators import generate_points
from modescope.engine.data.table import Column, Role, Table
from modescope.engine.project.model import Analysis, Project
from modescope.engine.project.schema import AnyMethodSchema, Schema, ViewSchema
from modescope.engine.scene.view import Layer, View

IRIS_ROW_COUNT = 150


class _ExampleSchema(Schema):
    """An example's TOML file. It has one of `generate`, `iris` and `columns`."""

    title: str
    note: str
    methods: tuple[AnyMethodSchema, ...]
    view: ViewSchema = msgspec.field(default_factory=ViewSchema)
    layers: tuple[Layer, ...] = tuple(View().layers)
    generate: dict[str, Any] | None = None
    iris: dict[str, int] | None = None
    columns: dict[str, list[float]] | None = None


@dataclass(frozen=True, eq=False)
class Example:
    name: str
    title: str
    spec: _ExampleSchema

    @property
    def point_count(self) -> int:
        """The number of points, computed without generating them."""
        if self.spec.columns:
            return len(next(iter(self.spec.columns.values())))
        return int(self.spec.generate["size"]) if self.spec.generate else IRIS_ROW_COUNT


def _read_examples() -> tuple[Example, ...]:
    examples = []
    for file in sorted((files("modescope.resources") / "examples").iterdir(), key=lambda file: file.name):
        if file.name.endswith(".toml"):
            spec = msgspec.toml.decode(file.read_bytes(), type=_ExampleSchema)
            examples.append(Example(file.name.removesuffix(".toml").partition("-")[2], spec.title, spec))
    return tuple(examples)


EXAMPLES = _read_examples()


def load_example(name: str) -> Project:
    specs = {example.name: example.spec for example in EXAMPLES}
    if name not in specs:
        raise ValueError(f"There is no example “{name}”. Choose from {', '.join(specs)}.")
    spec = specs[name]
    analyses = tuple(Analysis(method.to_method()) for method in spec.methods)
    return Project(_build_dataset(spec), analyses, spec.view.to_view(spec.layers), spec.note)


def _build_dataset(spec: _ExampleSchema) -> Dataset:
    if spec.generate:
        return Dataset.from_points(generate_points(**spec.generate))
    if spec.iris:
        return _load_iris_dataset(**spec.iris)
    assert spec.columns is not None
    return Dataset.from_points(np.column_stack(list(spec.columns.values())), tuple(spec.columns))


def _load_iris_dataset(components: int) -> Dataset:
    import polars as pl
    from sklearn.datasets import load_iris

    iris = load_iris()
    measurements = Table.from_points(iris.data, tuple(iris.feature_names)).columns
    species = Column("species", None, pl.Series(iris.target_names[iris.target].tolist()))
    roles = (Role.COORDINATE,) * len(measurements) + (Role.CLASS,)
    return Dataset.from_table(Table((*measurements, species)), roles, component_count=components)
