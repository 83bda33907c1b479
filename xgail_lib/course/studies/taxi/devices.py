"""Three jobs on a GPU and on its machine's processor: how long each takes, and whether they agree."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from xgail_lib.course.records import Lab, Result, recorded, recorded_as
from xgail_lib.course.studies.taxi.runs import PAPER_VIEW
from xgail_lib.support.devices import hardware, resolve_device
from xgail_lib.taxi.explaining.maps import AS_PUBLISHED, ideal_traffic, important_traffic
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.learning.recipes import Recipe
from xgail_lib.taxi.learning.strategy import load_strategy
from xgail_lib.taxi.learning.training import train
from xgail_lib.taxi.world.city import load_city
from xgail_lib.taxi.world.grid import DIRECTIONS

SIZES = {"training": 500, "am": 512, "rise": 3000}  # steps, problems and masks


def jobs(device: str) -> dict[str, Callable[[int], np.ndarray]]:
    """From a size to the numbers to compare: validation NLL, SpatialAM's outputs, and importance."""
    city = load_city()
    observe, policy = Observer(city, device), load_strategy(None, PAPER_VIEW, device=device).policy
    states = city.sample_states(SIZES["am"])
    rise = partial(important_traffic, policy, observe, states[0], **AS_PUBLISHED)
    ideal = partial(ideal_traffic, policy, observe, ease_in=0)
    learn = partial(train, city, device=device, progress=False)
    return {
        "training": lambda n: learn(Recipe(steps=n)).log["validation_nll"][-1],
        "am": lambda n: ideal(states[:n], np.arange(n) % DIRECTIONS).output,
        "rise": lambda n: rise(n_masks=n).importance,
    }


@recorded_as("taxi_gpu_and_cpu")
def gpu_and_cpu(lab: Lab) -> Result:
    """Each job is timed on its second run. Without a GPU, the last record stands."""
    if resolve_device(lab.device).type != "cuda":
        return recorded(gpu_and_cpu)
    figures, answers = {}, {}
    for kind, device in (("gpu", lab.device), ("cpu", "cpu")):
        for name, job in jobs(device).items():
            size = lab.scaled(SIZES[name], least=8)
            job(size if kind == "gpu" else 8)
            started = time.perf_counter()
            answers[kind, name] = job(size)
            figures[f"taxi.devices.{name}.{kind}_seconds"] = time.perf_counter() - started
    for name in SIZES:
        figures[f"taxi.devices.{name}.difference"] = np.abs(answers["gpu", name] - answers["cpu", name]).max()
    return Result(figures, 0, SIZES, hardware=f"{hardware(lab.device)}; {hardware('cpu')}")
