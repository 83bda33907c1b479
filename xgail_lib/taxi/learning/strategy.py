"""A learned strategy: its two nets, and the file that holds them."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from xgail_lib.errors import InputError
from xgail_lib.support import storage
from xgail_lib.support.devices import resolve_device
from xgail_lib.taxi.learning.nets import DefaultNet, PaperRewardNet, Policy, Reward, paper_net
from xgail_lib.taxi.learning.recipes import Recipe
from xgail_lib.taxi.world.city import City, city_folder

KIND = "trained strategy"


@dataclass
class Strategy:
    """The nets, and what training noted in `log`. Cloning learns no reward."""

    recipe: Recipe
    policy: Policy
    reward: Reward | None
    city: str = ""  # fingerprint of the city that it was learned in
    log: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def untrained(cls, recipe: Recipe) -> "Strategy":
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(recipe.seed)
            logits: list[torch.nn.Module] = (
                [paper_net((3, 2, 2), (120, 84, 10)), PaperRewardNet()]
                if recipe.nets == "paper"
                else [DefaultNet(recipe.widths, recipe.reads_context) for _ in range(2)]
            )
        return cls(recipe, Policy(logits[0]), Reward(logits[1]) if recipe.method == "gail" else None)

    @property
    def nets(self) -> torch.nn.ModuleDict:
        return torch.nn.ModuleDict({"policy": self.policy} | ({"reward": self.reward} if self.reward else {}))

    def save(self, folder: Path | str, name: str = "default") -> None:
        header = {"recipe": asdict(self.recipe), "city": self.city, "log": self.log}
        storage.save(strategy_path(folder, name), KIND, self.nets.state_dict(), header)


def strategy_path(folder: Path | str | None, name: str = "default") -> Path:
    return city_folder(folder) / f"strategy-{name}.safetensors"


def load_strategy(
    folder: Path | str | None = None, name: str = "default", *, city: City | None = None, device: str = "cpu"
) -> Strategy:
    """Open a strategy that `xgail train` wrote, or a shipped one: "default", "rollouts" or "cloning".

    Given `city`, refuse a strategy that was learned from other statistics.
    """
    path = strategy_path(folder, name)
    if not path.exists():
        raise InputError(f"There is no {KIND} at {path}. Run `xgail train` on that folder first.")
    weights, header = storage.load(path, KIND)
    if city is not None and header["city"] != city.fingerprint():
        raise InputError(f"{path} was learned before the city was prepared anew. Run `xgail train` again.")
    strategy = Strategy.untrained(Recipe(**header["recipe"] | {"widths": tuple(header["recipe"]["widths"])}))
    strategy.city, strategy.log = header["city"], header["log"]
    strategy.nets.load_state_dict({key: torch.from_numpy(value) for key, value in weights.items()})
    strategy.nets.to(resolve_device(device)).requires_grad_(False).eval()
    return strategy
