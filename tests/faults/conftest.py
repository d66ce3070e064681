import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.faults.application")


@pytest.fixture
def memory_path():
    """On a disk, making hundreds of segments would take most of a test's time."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)
