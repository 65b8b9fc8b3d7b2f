import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

# CONTRIBUTING.md describes these variables.
settings.register_profile(
    "condbias",
    max_examples=int(os.environ.get("CONDBIAS_EXAMPLES") or 40),
    derandomize=not os.environ.get("CONDBIAS_RANDOM"),
    phases=[Phase.explicit, Phase.generate] if os.environ.get("CONDBIAS_NO_SHRINK") else list(Phase),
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
