import numpy as np
import pytest

from modescope.engine.data.generators import SHAPE_GENERATORS, generate_points


@pytest.mark.parametrize("shape", SHAPE_GENERATORS)
@pytest.mark.parametrize("size", [1, 2, 7, 1001])
def test_shape_has_the_requested_size(shape, size):
    points = generate_points(shape, size, 0.1, 0)
    assert points.shape == (size, 2)
    assert np.isfinite(points).all()
    assert points.flags.c_contiguous


@pytest.mark.parametrize("shape", SHAPE_GENERATORS)
def test_seed_determines_the_points(shape):
    assert np.array_equal(generate_points(shape, 50, 0.1, 3), generate_points(shape, 50, 0.1, 3))
    assert not np.array_equal(generate_points(shape, 50, 0.1, 3), generate_points(shape, 50, 0.1, 4))


def test_noise_is_the_standard_deviation_of_the_added_offsets():
    added = generate_points("rings", 5000, 0.3, 1) - generate_points("rings", 5000, 0, 1)
    assert added.std() == pytest.approx(0.3, rel=0.05)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(("cubes", 9, 0, 0), "no shape"), (("rings", 0, 0, 0), "size"), (("rings", 9, float("nan"), 0), "noise")],
)
def test_invalid_argument_error_names_the_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        generate_points(*arguments)
