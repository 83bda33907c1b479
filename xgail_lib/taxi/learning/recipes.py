"""How to train: the settings, their presets, and how much training suits a city."""

from dataclasses import dataclass, replace
from math import isqrt
from typing import Literal

from xgail_lib.errors import InputError
from xgail_lib.taxi.world.city import City

FEWEST_STEPS, SMALLEST_BATCH = 400, 512
SLOWER_WITHOUT_HABIT = 2  # such a net has no table of places, and needs this many times the steps
PAPER_EPOCHS = 200


@dataclass(frozen=True)
class Recipe:
    """How to train. The defaults were tuned on San Francisco's validation days."""

    method: Literal["gail", "cloning"] = "gail"
    states: Literal["expert", "rollouts"] = "expert"  # where the policy's samples are taken
    nets: Literal["default", "paper"] = "default"
    widths: tuple[int, ...] = (16, 12, 12, 64, 64)  # 3 convolutions (only without `habit`), 2 hidden layers
    reads_context: bool = True  # False hides channel 0, and so leaves no habit either
    knows_policy: bool = True  # the discriminator's logit is f(s, a) - log(10 pi(a|s)), not f(s, a)
    steps: int = 1600
    batch: int = 3072  # decisions
    rate: float = 0.025
    anneal: bool = True
    entropy: float = 0.01  # lambda in eq. 4
    discount: float = 0.9  # gamma; only rollouts have a future
    seed: int = 0
    habit: bool = True  # False gives one net on the paper's observation, which has no heading
    moments: int = 6  # times of day in a batch, each convolved once; with 0, every decision has its own

    def __post_init__(self) -> None:
        choices = {
            "method": ("gail", "cloning"),
            "states": ("expert", "rollouts"),
            "nets": ("default", "paper"),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise InputError(f"{name} must be one of {allowed}, not {getattr(self, name)!r}.")
        if min(self.steps, self.batch) < 1 or not self.rate > 0:
            raise InputError("steps, batch and rate must all be positive.")
        if self.moments < 0 or len(self.widths) != 5 or min(self.widths) < 1:
            raise InputError("moments must be 0 or more, and widths must be five positive numbers.")

    @property
    def has_habit(self) -> bool:
        return self.habit and self.reads_context and self.nets == "default"


PRESETS = {
    "default": Recipe(),
    "rollouts": Recipe(states="rollouts"),
    "cloning": Recipe(method="cloning"),
    "paper-observation": Recipe(
        habit=False, widths=(16, 12, 12, 128, 64), steps=2400, batch=1024, rate=0.01, entropy=0.001, moments=3
    ),
    # A.2's layers and rate, for a small share of its 200 epochs: 4 million updates in San Francisco.
    "paper": Recipe(
        nets="paper",
        knows_policy=False,
        steps=10_000,
        batch=128,
        rate=2e-6,
        anneal=False,
        entropy=0.001,
        habit=False,
        moments=0,
    ),
}


def recipe_for(city: City, recipe: Recipe, steps: int | None = None) -> Recipe:
    """`recipe`, cut down for a small city, and with these `steps` if they are given.

    Steps and batch both follow the square root of the city's decisions, which are then seen about twice.
    """
    decisions = int(city.train.counts.sum())
    root = isqrt(decisions)
    enough = max(FEWEST_STEPS, root) * (1 if recipe.has_habit else SLOWER_WITHOUT_HABIT)
    if recipe.nets == "paper":
        enough = max(1, PAPER_EPOCHS * decisions // recipe.batch)
    batch = min(recipe.batch, max(SMALLEST_BATCH, 2 * root))
    return replace(recipe, steps=min(recipe.steps, enough) if steps is None else steps, batch=batch)
