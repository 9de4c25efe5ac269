import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def library():
    return str(Path(os.environ.get("TENON_BUILD", "build")).resolve() / "lib/libtensorflow.so.2")
