import os
from pathlib import Path

import pytest

os.environ["QT_QPA_PLATFORM"] = "offscreen"


@pytest.fixture(scope="session")
def public_data():
    """The directory of public data files, which are not ours to ship."""
    directory = Path(os.environ.get("MODESCOPE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("The public data files are absent. Set MODESCOPE_DATA to their directory.")
    return directory
