import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# CONDBIAS_EXAMPLES turns the quick, seeded property tests into a long random search.
_examples = os.environ.get("CONDBIAS_EXAMPLES")
settings.register_profile(
    "condbias",
    max_examples=int(_examples or 40),
    derandomize=_examples is None,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("condbias")


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data and reference values, which is not part of the project."""
    folder = Path(os.environ.get("CONDBIAS_SHARED", Path(__file__).resolve().parents[2] / "shared"))
    if not folder.is_dir():
        pytest.skip("the shared data folder is absent")
    return folder
