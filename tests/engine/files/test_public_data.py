import pytest

from modescope.engine.data.classes import compute_reference_classes
from modescope.engine.data.column_names import split_name_and_unit
from modescope.engine.data.table import Role
from modescope.engine.files.reading import read_file

# Rows, points, coordinates, classes, and whether the coordinates are standardised.
EXPECTED = {
    "fcps/atom.arff": (800, 800, 3, 2, False),
    "fcps/chainlink.arff": (1000, 1000, 3, 2, False),
    "fcps/engytime.arff": (4096, 4096, 2, 2, False),
    "fcps/hepta.arff": (212, 212, 3, 7, False),
    "fcps/lsun.arff": (400, 400, 2, 3, False),
    "fcps/target.arff": (770, 770, 2, 6, False),
    "fcps/tetra.arff": (400, 400, 3, 4, False),
    "fcps/twodiamonds.arff": (800, 800, 2, 2, False),
    "fcps/wingnut.arff": (1016, 1016, 2, 2, False),
    "sipu/3-spiral.arff": (312, 312, 2, 3, False),
    "sipu/D31.arff": (3100, 3100, 2, 31, False),
    "sipu/R15.arff": (600, 600, 2, 15, False),
    "sipu/aggregation.arff": (788, 788, 2, 7, False),
    "sipu/compound.arff": (399, 399, 2, 6, False),
    "sipu/flame.arff": (240, 240, 2, 2, False),
    "sipu/jain.arff": (373, 373, 2, 2, False),
    "sipu/pathbased.arff": (300, 300, 2, 3, False),
    "sipu/s-set1.arff": (5000, 5000, 2, 15, False),
    "r/crabs.csv": (200, 200, 5, 4, False),
    "r/faithful.csv": (272, 272, 2, 0, True),
    "r/iris.csv": (150, 150, 4, 3, False),
    "r/penguins.csv": (344, 342, 4, 3, True),
    "r/quakes.csv": (1000, 1000, 2, 0, False),
    "large/03_storm.csv": (17361, 17361, 2, 0, False),
    "large/mopsi-finland.arff": (13467, 13467, 2, 0, False),
    "large/mopsi-joensuu.arff": (4590, 4590, 2, 0, False),
    "formats/3-classes.ml": (115, 115, 2, 3, False),
    "formats/AirQualityUCI.csv": (9357, 9357, 13, 0, True),
    "formats/Raisin_Dataset.xlsx": (900, 900, 7, 2, True),
    "formats/clusterable_data.npy": (2309, 2309, 2, 0, False),
    "formats/faithful.dat": (272, 272, 2, 0, True),
    "formats/fisheriris.mat": (150, 150, 4, 3, False),
    "formats/iris.tab": (150, 150, 4, 3, False),
    "formats/labor.arff": (57, 39, 5, 2, False),
    "formats/seeds_dataset.txt": (210, 210, 7, 3, True),
    "formats/unbalance.txt": (6500, 6500, 2, 0, False),
    "formats/water-treatment.data": (527, 380, 38, 0, True),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_public_file_has_the_expected_rows_and_roles_and_no_ambiguity(public_data, name):
    result = read_file(public_data / name)
    dataset = result.get_dataset()
    classes = compute_reference_classes(dataset)
    actual = (
        len(result.table),
        *dataset.coordinates.shape,
        len(classes.names) if classes else 0,
        result.should_standardise,
    )
    assert actual == EXPECTED[name]
    assert result.ambiguity is None


def test_localisation_table_opens_on_its_positions(public_data):
    dataset = read_file(public_data / "large/03_storm.csv").get_dataset()
    assert [column.name for column in dataset.get_columns(Role.COORDINATE)] == ["x [nm]", "y [nm]"]


@pytest.mark.parametrize(
    ("one", "other"), [("r/faithful.csv", "formats/faithful.dat"), ("r/iris.csv", "formats/fisheriris.mat")]
)
def test_same_data_in_two_formats_gives_the_same_points(public_data, one, other):
    first, second = (read_file(public_data / name).get_dataset().coordinates for name in (one, other))
    assert first == pytest.approx(second, rel=1e-15)


@pytest.mark.parametrize(
    ("name", "coordinates", "point_count"),
    [
        ("usgs_all_month.csv", ["latitude", "longitude"], 14431),
        ("movebank_leroy.csv.gz", ["location-long", "location-lat"], 919),
        ("mastodon_spots.csv", ["Spot position X", "Spot position Y", "Spot position Z"], 3087),
        ("rapidstorm.txt", ["column 1", "column 2"], 14),
        ("rama.xvg", ["column 1", "column 2"], 6003),
    ],
)
def test_position_is_clustered_despite_missing_values_in_other_columns(public_data, name, coordinates, point_count):
    result = read_file(public_data / "real" / name)
    dataset = result.get_dataset()
    assert [split_name_and_unit(column.name)[0] for column in dataset.get_columns(Role.COORDINATE)] == coordinates
    assert (len(dataset), result.should_standardise) == (point_count, False)


def test_region_labels_are_identifiers(public_data):
    assert read_file(public_data / "real/regionprops.csv").roles == (Role.PASSTHROUGH, *[Role.COORDINATE] * 9)
