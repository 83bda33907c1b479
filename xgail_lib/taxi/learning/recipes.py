"""How to train: the settings, their presets, and how much training suits a city."""

from dataclasses import dataclass, replace
from typing import Literal

from xgail_lib.errors import InputError
from xgail_lib.taxi.world.city import City

PASSES, FEWEST_STEPS = 20, 200
SECOND_OPINION_STEPS = 2500


@dataclass(frozen=True)
class Recipe:
    """How to train. The defaults were tuned on San Francisco's validation days."""

    method: Literal["gail", "cloning"] = "gail"
    states: Literal["expert", "rollouts"] = "expert"  # where the policy's samples are taken
    nets: Literal["default", "paper"] = "default"
    widths: tuple[int, ...] = (32, 24, 24, 256, 128)  # the default nets' 3 convolutions and 2 hidden layers
    reads_context: bool = True  # False hides channel 0 from the default nets
    knows_policy: bool = True  # the discriminator's logit is f(s, a) - log(10 pi(a|s)), not f(s, a)
    steps: int = 16_000
    batch: int = 256
    rate: float = 6e-3
    anneal: bool = True
    entropy: float = 0.001  # lambda in eq. 4
    discount: float = 0.9  # gamma; only rollouts have a future
    seed: int = 0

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


PRESETS = {
    "default": Recipe(),
    "rollouts": Recipe(states="rollouts"),
    "cloning": Recipe(method="cloning"),
    # A.2's 200 epochs, each of 6,400 decisions: about what one cab takes in the training days.
    "paper": Recipe(nets="paper", knows_policy=False, steps=200 * 50, batch=128, rate=2e-6, anneal=False),
}


def recipe_for(city: City, recipe: Recipe, steps: int | None = None) -> Recipe:
    """`recipe` with these `steps`, or else cut short to 20 passes over a small city's decisions."""
    enough = max(FEWEST_STEPS, PASSES * int(city.train.counts.sum()) // recipe.batch)
    return replace(recipe, steps=min(recipe.steps, enough) if steps is None else steps)


def second_opinion(recipe: Recipe) -> Recipe:
    """A quick policy from another seed that sees only traffic, and so is not handed the place."""
    steps = min(max(1, recipe.steps // 3), SECOND_OPINION_STEPS)
    return Recipe("cloning", reads_context=False, steps=steps, seed=recipe.seed + 1)
