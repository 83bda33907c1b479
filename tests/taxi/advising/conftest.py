import pytest

from xgail_lib.taxi.advising.trial import TrialCity


@pytest.fixture(scope="session")
def world():
    """Drivers who are all alike, and passengers who hail any taxi that passes."""
    return TrialCity(seed=100, taxis=100, days=10, sharing=0)


@pytest.fixture(scope="session")
def city(world):
    return world.prepare()
