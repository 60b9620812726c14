import numpy as np
import pytest
from sklearn.datasets import load_wine

from modescope.engine.data.classes import compute_reference_classes
from modescope.engine.data.column_names import find_column, make_unique_names
from modescope.engine.data.roles import have_different_units, suggest_roles
from modescope.engine.data.table import Role, Table
from modescope.engine.files.reading import read_text

ROW_COUNT = 60
A, B, C = np.random.default_rng(0).normal(size=(3, ROW_COUNT))
COUNT, CODES = np.arange(1.0, ROW_COUNT + 1), np.arange(ROW_COUNT) % 3.0


def build_table(columns):
    return Table.from_points(np.column_stack(list(columns.values())), tuple(columns))


def get_names_with_role(table, role):
    return [name for name, column_role in zip(table.names, suggest_roles(table), strict=True) if column_role is role]


@pytest.mark.parametrize(
    ("columns", "coordinates", "classes"),
    [
        ({"n": COUNT, "a": A, "b": B}, ["a", "b"], []),
        ({"TrackID": CODES * 7, "frame": COUNT // 9, "a": A, "b": B}, ["a", "b"], []),
        ({"ID": A, "OD": B}, ["ID", "OD"], []),
        ({"time": COUNT / 10, "a": A, "reaction time": B}, ["a", "reaction time"], []),
        ({"x": COUNT, "y": A}, ["x", "y"], []),
        ({"a": A, "label": CODES * 10, "b": B}, ["a", "b"], ["label"]),
        ({"a": A, "b": B, "k": CODES}, ["a", "b"], ["k"]),
        ({"k": CODES, "a": A, "b": B}, ["a", "b"], ["k"]),
        ({"x1": A, "x2": B, "y": CODES}, ["x1", "x2"], ["y"]),
        ({"x": A, "y": B, "z": CODES}, ["x", "y", "z"], []),
        ({"q1": CODES, "q2": CODES[::-1], "q3": CODES}, ["q1", "q2", "q3"], []),
        ({"a": A, "b": B, "cluster": CODES}, ["a", "b"], []),
        ({"area": C, "Centroid X (µm)": A, "Centroid Y (µm)": B}, ["Centroid X (µm)", "Centroid Y (µm)"], []),
        ({"x": A, "y": B, "z": 0 * C}, ["x", "y"], []),
        ({"a": A, "b": 0 * B}, ["a", "b"], []),
        ({"a": A, "b": B, "rare": np.where(COUNT < 9, C, np.nan)}, ["a", "b"], []),
        ({"height": A, "weight": B}, ["height", "weight"], []),
    ],
)
def test_measurements_are_coordinates_and_metadata_is_not(columns, coordinates, classes):
    assert (
        get_names_with_role(build_table(columns), Role.COORDINATE),
        get_names_with_role(build_table(columns), Role.CLASS),
    ) == (coordinates, classes)


def test_repeated_strings_are_classes_but_names_and_times_are_not():
    rows = "".join(f"p{row},{row % 2}:00,{'uv'[row % 2]},{A[row]},{B[row]}\n" for row in range(ROW_COUNT))
    assert get_names_with_role(read_text("who,at,site,a,b\n" + rows).table, Role.CLASS) == ["site"]


@pytest.mark.parametrize(
    ("columns", "differ"),
    [
        ({"length_mm": A, "mass_g": B}, True),
        ({"a [nm]": A, "b [nm]": 1000 * B}, False),
        ({"a": A, "b": 3 * B}, False),
        ({"a": A, "b": 30 * B}, True),
        ({"x": A, "y": 30 * B}, False),
        ({"x": A, "y": 1000 * B}, True),
        ({"a": A, "b": np.append(B[1:], 1e9)}, False),
        ({"a": A, "b": 0 * B}, False),
    ],
)
def test_only_clearly_different_units_are_standardised(columns, differ):
    assert have_different_units(build_table(columns).columns) is differ


def test_wine_is_standardised_and_keeps_all_its_measurements():
    wine = load_wine()
    import_result = read_text(
        "\n".join(
            ",".join(map(str, [class_index + 1, *row])) for class_index, row in zip(wine.target, wine.data, strict=True)
        )
    )
    assert import_result.should_standardise
    assert import_result.roles == (Role.CLASS, *[Role.COORDINATE] * 13)


def test_unique_names_do_not_collide_with_existing_names():
    assert make_unique_names(["a", "a", "a_2", "", " b\nc "]) == ["a", "a_3", "a_2", "column 4", "b c"]


def test_find_column_ignores_case_and_unit_unless_ambiguous():
    names = ["X [nm]", "y [nm]", "y [px]"]
    assert find_column(names, "x") == 0
    with pytest.raises(ValueError, match="The columns are “X"):
        find_column(names, "y")


WITH_GAPS = np.where(COUNT % 3 == 0, np.nan, C)


@pytest.mark.parametrize(
    "names",
    [
        ("longitude", "latitude"),
        ("LAT", "LON"),
        ("Lat (°N)", "Long (°E)"),
        ("decimalLatitude", "decimalLongitude"),
        ("GPSLatitude", "GPSLongitude"),
        ("pickup_lng", "pickup_lat"),
        ("location-long", "location-lat"),
        ("lat_deg", "lon_deg"),
        ("utm-easting", "utm-northing"),
        ("RAJ2000", "DEJ2000"),
        ("ra", "dec"),
        ("Spot position X", "Spot position Y", "Spot position Z"),
        ("POSITION_X", "POSITION_Y"),
        ("AreaShape_Center_X", "AreaShape_Center_Y"),
        ("Cell X Position", "Cell Y Position"),
        ("Position (X)", "Position (Y)"),
        ("xcentroid", "ycentroid"),
        ("XPos", "YPos"),
        ("x_global_px", "y_global_px"),
        ("centroid-0", "centroid-1"),
        ("Centroid_1", "Centroid_2", "Centroid_3"),
    ],
    ids=" ".join,
)
def test_position_is_the_only_default_coordinate(names):
    source = build_table({"voltage": 1000 * A, **dict(zip(names, (A, B, C), strict=False)), "quality": WITH_GAPS})
    assert get_names_with_role(source, Role.COORDINATE) == list(names)
    assert not have_different_units(source.columns[1:-1])


@pytest.mark.parametrize(
    "columns",
    [
        {"accel_x": A, "accel_y": B, "gyro_x": C},
        {"lat_accel": A, "long_accel": B, "speed": C},
        {"lat": 300 + A, "long": B, "short": C},
        {"latitude": A, "rainfall": B, "temperature": C},
        {"start_lat": A, "end_lon": B, "fare": C},
        {f"coord_{index}": A + index * B for index in range(5)},
        {"sigma": A, "rho": B, "beta": C},
        {"intensity_mean": A, "intensity_std": B, "area": C},
        {"accuracy": A, "precision": B, "recall": C},
        {"error rate": A, "latency": B, "load": C},
        {"duration": A, "error": B},
        {"Ba": A, "base": B, "Se": C},
        {"a": A, "sea": B, "b": C},
    ],
    ids=" ".join,
)
def test_similar_names_are_neither_positions_nor_errors(columns):
    assert get_names_with_role(build_table(columns), Role.COORDINATE) == list(columns)


def test_position_with_gaps_is_clustered_unless_almost_empty():
    for valid_count, expected in [(25, ["lon", "lat"]), (3, ["a", "b"])]:
        mask = np.where(valid_count >= COUNT, 1, np.nan)
        assert (
            get_names_with_role(build_table({"lon": A * mask, "lat": B * mask, "a": B, "b": C}), Role.COORDINATE)
            == expected
        )


def test_most_complete_of_two_positions_is_clustered():
    source = build_table({"x": WITH_GAPS, "y": WITH_GAPS, "lon": A, "lat": B})
    assert get_names_with_role(source, Role.COORDINATE) == ["lon", "lat"]


@pytest.mark.parametrize("names", [("x", "y"), ("a", "b")])
def test_row_numbers_named_by_r_are_not_an_axis(names):
    assert get_names_with_role(build_table({"X": COUNT, names[0]: A, names[1]: B}), Role.COORDINATE) == list(names)


@pytest.mark.parametrize(
    "name",
    [
        *["e_mass", "mass_err", "massError", "MASSERR", "errMass", "sigma_mass", "σ_mass", "mass_std", "mass.sd"],
        *["mass (SD)", "mass_se", "mass ±", "mass_err_kg", "Mass Std Dev", "uncertainty [nm]", "horizontalError"],
    ],
)
def test_error_column_is_passthrough_and_skips_no_rows(name):
    assert get_names_with_role(build_table({"mass_kg": A, name: WITH_GAPS, "radius": B}), Role.COORDINATE) == [
        "mass_kg",
        "radius",
    ]


def test_single_measurement_is_clustered_without_its_error():
    assert get_names_with_role(build_table({"x": A, "x_err": B}), Role.COORDINATE) == ["x"]


@pytest.mark.parametrize("row_count", [3, 20, ROW_COUNT])
@pytest.mark.parametrize("label_format", ["{}", "cell {}"])
def test_label_that_differs_on_each_row_is_an_identifier(row_count, label_format):
    rows = "".join(f"{label_format.format(7 * row % 61)},{A[row]},{B[row]}\n" for row in range(row_count))
    assert read_text("label,area,perimeter\n" + rows).roles == (Role.PASSTHROUGH, Role.COORDINATE, Role.COORDINATE)


def test_identifier_label_does_not_hide_the_class():
    source = build_table({"class": CODES, "a": A, "b": B, "label": 3 * COUNT})
    assert (get_names_with_role(source, Role.COORDINATE), get_names_with_role(source, Role.CLASS)) == (
        ["a", "b"],
        ["class"],
    )


@pytest.mark.parametrize(("values", "expected"), [("+-", ("+", "-")), ("ab-", ("a", "b"))])
def test_minus_sign_is_a_class_only_beside_a_plus_sign(values, expected):
    rows = "".join(f"{A[row]},{B[row]},{values[row % len(values)]}\n" for row in range(ROW_COUNT))
    assert compute_reference_classes(read_text("a,b,outcome\n" + rows).get_dataset()).names == expected
