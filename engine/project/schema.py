"""The schema of a project's `project.json`, whose methods and layers the TOML examples share.

Saved keys and enum values are the format: changing one needs a new version and a migration. Attribute names are not.
"""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from modescope.engine.cluster.registry import METHODS
from modescope.engine.data.table import MAX_DECIMALS, Role
from modescope.engine.density.bandwidth import BandwidthShape
from modescope.engine.method import AnyMethod
from modescope.engine.project.model import MAX_SIDES, Analysis
from modescope.engine.scene.view import Extent, Layer, View

FORMAT_VERSION = 2

type NonNegativeInt = Annotated[int, Meta(ge=0)]
type PositiveInt = Annotated[int, Meta(ge=1)]


class Schema(Struct, forbid_unknown_fields=True):
    """Base class: an unknown key is an error, so that no setting is silently ignored."""


class MethodSchema(Schema, tag_field="name"):
    """A subclass has one attribute for each field of its method, and the method's name as its tag."""

    sigma: float | None = field(name="sigma", default=None)

    def to_method(self) -> AnyMethod:
        return METHODS[str(self.__struct_config__.tag)](**msgspec.structs.asdict(self))


class MeanShiftSchema(MethodSchema, tag="mean-shift"):
    kernel: str = field(name="kernel", default="gaussian")
    shape: BandwidthShape | None = field(name="shape", default=None)
    max_iter: int = field(name="max_iter", default=1000)
    min_prominence: float | None = field(name="min_prominence", default=None)
    n_clusters: int | None = field(name="n_clusters", default=None)
    min_cluster_size: int | None = field(name="min_cluster_size", default=None)
    min_density: float | None = field(name="min_density", default=None)


class SvcSchema(MethodSchema, tag="svc"):
    outlier_share: float | None = field(name="outlier_share", default=None)
    labelling: str = field(name="labelling", default="contour")
    outliers: str = field(name="outliers", default="nearest")
    level_ratio: float = field(name="level_ratio", default=1.0)
    min_cluster_size: int | None = field(name="min_cluster_size", default=None)


class KernelKMeansSchema(MethodSchema, tag="kernel-kmeans"):
    n_clusters: int = field(name="n_clusters", default=2)
    seed: int = field(name="seed", default=0)


type AnyMethodSchema = MeanShiftSchema | SvcSchema | KernelKMeansSchema

_METHOD_SCHEMAS: dict[object, type[AnyMethodSchema]] = {
    schema.__struct_config__.tag: schema for schema in (MeanShiftSchema, SvcSchema, KernelKMeansSchema)
}


class AnalysisSchema(Schema):
    method: AnyMethodSchema
    automatic: tuple[str, ...] = ()
    """The saved keys of the settings that Auto chose."""
    sample: PositiveInt | None = None
    cap: float | None = field(name="C", default=None)

    @staticmethod
    def from_analysis(analysis: Analysis) -> AnalysisSchema:
        schema = _METHOD_SCHEMAS[analysis.method.name]
        settings = msgspec.structs.fields(schema)
        return AnalysisSchema(
            schema(**{setting.name: getattr(analysis.method, setting.name) for setting in settings}),
            tuple(setting.encode_name for setting in settings if setting.name in analysis.automatic_settings),
            analysis.max_samples,
            analysis.upper_bound,
        )

    def to_analysis(self) -> Analysis:
        names = {setting.encode_name: setting.name for setting in msgspec.structs.fields(self.method)}
        if unknown_keys := sorted(set(self.automatic) - names.keys()):
            raise ValueError(f"automatic must list settings of the method, got {unknown_keys}.")
        return Analysis(self.method.to_method(), frozenset(names[key] for key in self.automatic), self.sample, self.cap)


class SideSchema(Schema):
    """One side of Compare, or the only analysis."""

    analysis: AnalysisSchema
    layers: tuple[Layer, ...]
    has_colours: bool = False


class ViewSchema(Schema):
    """The part of the view that the sides share."""

    axes: tuple[NonNegativeInt, NonNegativeInt] = (0, 1)
    on_components: bool = False
    extent: Extent | None = None
    probe: tuple[float, ...] | None = None

    @staticmethod
    def from_view(view: View) -> ViewSchema:
        return ViewSchema(view.axes, view.on_components, view.extent, view.probe)

    def to_view(self, layers: tuple[Layer, ...]) -> View:
        return View(self.axes, self.on_components, frozenset(layers), self.extent, self.probe)


class ColumnSchema(Schema):
    name: str
    role: Role
    has_numbers: bool = field(name="numbers")
    has_cells: bool = field(name="cells")
    has_cell_types: bool = field(name="cell_types", default=False)
    heading: str | None = None
    decimal_separator: Annotated[str, Meta(pattern=r"\A[.,]\Z")] = field(name="decimal", default=".")
    min_decimals: Annotated[int, Meta(ge=0, le=MAX_DECIMALS)] = field(name="decimals", default=0)

    def __post_init__(self) -> None:
        if not (self.has_numbers or self.has_cells):
            raise ValueError("A column must have numbers or cells")


class _CommonProjectSchema(Schema, kw_only=True):
    """The keys that formats 1 and 2 share."""

    row_count: NonNegativeInt = field(name="rows")
    columns: tuple[ColumnSchema, ...]
    standardised: bool
    component_count: PositiveInt | None = field(name="components")
    note: str = ""
    missing_value: float | None = field(name="missing", default=None)


class ProjectSchema(_CommonProjectSchema, kw_only=True):
    version: int
    byte_order_mark: bool
    view: ViewSchema
    sides: Annotated[tuple[SideSchema, ...], Meta(min_length=1, max_length=MAX_SIDES)]
    active_side: NonNegativeInt
    source_row_count: NonNegativeInt | None = field(name="source_rows", default=None)
    """The length of the source table, where the table has a provenance."""

    def __post_init__(self) -> None:
        if self.active_side >= len(self.sides):
            raise ValueError(f"active_side must be < {len(self.sides)}, got {self.active_side}")


class _Format1View(ViewSchema, kw_only=True):
    layers: tuple[Layer, ...]


class _Format1Project(_CommonProjectSchema, kw_only=True):
    version: int
    analyses: Annotated[tuple[AnalysisSchema, ...], Meta(min_length=1, max_length=MAX_SIDES)]
    view: _Format1View


def _migrate_format_1(old: _Format1Project) -> ProjectSchema:
    """Format 1 has one set of layers for both sides, and opens on the left one."""
    return ProjectSchema(
        **{name: getattr(old, name) for name in _CommonProjectSchema.__struct_fields__},
        version=2,
        byte_order_mark=False,
        view=ViewSchema(old.view.axes, old.view.on_components, old.view.extent, old.view.probe),
        sides=tuple(SideSchema(analysis, old.view.layers) for analysis in old.analyses),
        active_side=0,
    )


class _Header(Struct):
    version: PositiveInt


def encode_project(project: ProjectSchema) -> bytes:
    # Settings that Auto or a sweep computed may be NumPy scalars.
    return msgspec.json.format(msgspec.json.encode(project, enc_hook=lambda scalar: scalar.item()), indent=1)


def decode_project(document: bytes) -> ProjectSchema:
    """Validate a `project.json` of any released format, and migrate it to the current one."""
    try:
        version = msgspec.json.decode(document, type=_Header).version
        if version > FORMAT_VERSION:
            raise ValueError(
                f"It has format version {version}, from a newer Modescope. This one reads up to {FORMAT_VERSION}."
            )
        if version == 1:
            return _migrate_format_1(msgspec.json.decode(document, type=_Format1Project))
        return msgspec.json.decode(document, type=ProjectSchema)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"Its project.json is invalid: {error}.") from error
