import pytest
from coherency_rs import Config, Model

pytest.register_assert_rewrite("thesis_scenes")

from thesis_scenes import THINGS, stage  # noqa: E402


@pytest.fixture(scope="session")
def model():
    """Shared: copy it before changing it."""
    model = Model(Config.thesis())
    model.add_many(THINGS)
    return model


@pytest.fixture(scope="session")
def scene():
    return stage(("a", 50, 60, 30, 0.5), ("b", 140, 66, -100, 0.7))
