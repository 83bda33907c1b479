"""Ms. Pac-Man: scenes, agents, object saliency and sentences, after Wang and others (arXiv 2008.01508)."""

from xgail_lib.pacman.agent import Agent, load_agent, play
from xgail_lib.pacman.dqn import Recipe, train_agent
from xgail_lib.pacman.emulator import Episode, Game
from xgail_lib.pacman.language import Explanation, parse
from xgail_lib.pacman.pixels import atari_frames, pixel_probe
from xgail_lib.pacman.rules import apply_rules, explain_by_rules
from xgail_lib.pacman.saliency import Saliency, object_saliency
from xgail_lib.pacman.scene import KINDS, GameObject, Move, Scene, read_scene
from xgail_lib.pacman.verified import Description, describe, why_not

__all__ = [
    "KINDS",
    "Agent",
    "Description",
    "Episode",
    "Explanation",
    "Game",
    "GameObject",
    "Move",
    "Recipe",
    "Saliency",
    "Scene",
    "apply_rules",
    "atari_frames",
    "describe",
    "explain_by_rules",
    "load_agent",
    "object_saliency",
    "parse",
    "pixel_probe",
    "play",
    "read_scene",
    "train_agent",
    "why_not",
]
