"""A learned strategy: its two nets, and the file that holds them."""

import copy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from xgail_lib.errors import InputError
from xgail_lib.support import storage
from xgail_lib.support.devices import resolve_device
from xgail_lib.taxi.learning import format_1
from xgail_lib.taxi.learning.decisions import has_headings
from xgail_lib.taxi.learning.habit import HabitNet
from xgail_lib.taxi.learning.nets import Layout, PaperNet, PaperRewardNet, Policy, Reward, WindowNet
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.learning.recipes import Recipe
from xgail_lib.taxi.world.city import City, city_folder, load_city

KIND = "trained strategy"


@dataclass
class Strategy:
    """The nets, and what training noted in `log`. Cloning learns no reward."""

    recipe: Recipe
    policy: Policy
    reward: Reward | None
    city: str = ""  # fingerprint of the city that it was learned in
    log: dict[str, Any] = field(default_factory=dict)
    layout: Layout = format_1.LAYOUT

    @classmethod
    def untrained(cls, recipe: Recipe, city: City | Observer | None = None) -> "Strategy":
        """Random nets for a city, by default San Francisco."""
        observe = city if isinstance(city, Observer) else Observer(city or load_city())
        city = observe.city
        # A net without habit must know of headings whenever observations can hold one, to hide them.
        headings = has_headings(city) if recipe.has_habit else city.with_heading is not None
        places = int(city.by_cell().any(1).sum())
        strategy = cls.blank(recipe, Layout(observe.shape[0] - 1, headings, *city.grid.shape, places))
        for net in strategy.nets.modules():
            if isinstance(net, HabitNet):
                net.settle_in(observe)
        return strategy

    @classmethod
    def blank(cls, recipe: Recipe, layout: Layout) -> "Strategy":
        """Nets of the right shape, which know nothing else of the city."""
        logits: list[torch.nn.Module]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(recipe.seed)
            if recipe.nets == "paper":
                logits = [PaperNet(layout, (3, 2, 2), (120, 84, 10)), PaperRewardNet(layout)]
            elif recipe.has_habit:
                # The policy follows the reward net more closely if the two start alike.
                first = HabitNet(layout, recipe.widths[-2:])
                logits = [first, copy.deepcopy(first)]
            else:
                logits = [WindowNet(layout, recipe.widths, recipe.reads_context) for _ in range(2)]
        reward = Reward(logits[1]) if recipe.method == "gail" else None
        return cls(recipe, Policy(logits[0]), reward, layout=layout)

    @property
    def nets(self) -> torch.nn.ModuleDict:
        return torch.nn.ModuleDict({"policy": self.policy} | ({"reward": self.reward} if self.reward else {}))

    def save(self, folder: Path | str, name: str = "default") -> None:
        header = {
            "recipe": asdict(self.recipe),
            "layout": asdict(self.layout),
            "city": self.city,
            "log": self.log,
        }
        storage.save(strategy_path(folder, name), KIND, self.nets.state_dict(), header)


def strategy_path(folder: Path | str | None, name: str = "default") -> Path:
    return city_folder(folder) / f"strategy-{name}.safetensors"


def load_strategy(
    folder: Path | str | None = None, name: str = "default", *, city: City | None = None, device: str = "cpu"
) -> Strategy:
    """Open a strategy that `xgail train` wrote, or a shipped one.

    Those are "default", "rollouts", "cloning" and "paper-observation".
    Given `city`, refuse a strategy that was learned from other statistics.
    """
    path = strategy_path(folder, name)
    if not path.exists():
        raise InputError(f"There is no {KIND} at {path}. Run `xgail train` on that folder first.")
    weights, header = storage.load(path, KIND)
    if city is not None and header["city"] != city.fingerprint():
        raise InputError(f"{path} was learned before the city was prepared anew. Run `xgail train` again.")
    recipe = Recipe(**format_1.IMPLIED | header["recipe"] | {"widths": tuple(header["recipe"]["widths"])})
    strategy = Strategy.blank(recipe, Layout(**header["layout"]) if "layout" in header else format_1.LAYOUT)
    strategy.city, strategy.log = header["city"], header["log"]
    strategy.nets.load_state_dict({key: torch.from_numpy(value) for key, value in weights.items()})
    strategy.nets.to(resolve_device(device)).requires_grad_(False).eval()
    return strategy
