import pytest
from hypothesis import settings

from xgail_lib import taxi

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def small_traces(tmp_path_factory):
    """A folder of raw GPS files from a small simulated city."""
    return taxi.SimulatedCity(seed=7, taxis=12, days=5).write(tmp_path_factory.mktemp("traces"))


@pytest.fixture(scope="session")
def small_city(small_traces):
    return taxi.prepare_city(small_traces, taxi.Settings(places=taxi.SimulatedCity().places))


@pytest.fixture(scope="session")
def san_francisco():
    return taxi.load_city()
