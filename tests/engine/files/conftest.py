import pytest

from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.reading import read_file


@pytest.fixture
def read_content(tmp_path):
    """Save text or bytes under a name, and read that file."""

    def save_and_read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, ReadOptions(**options))

    return save_and_read
