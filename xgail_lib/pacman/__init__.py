"""Ms. Pac-Man: scenes, agents, object saliency and sentences, after Wang and others (arXiv 2008.01508)."""

from typing import Any

from xgail_lib.pacman.agent import Agent, load_agent, play
from xgail_lib.pacman.auditing import Audit, audit, audit_sentences
from xgail_lib.pacman.dqn import Recipe, train_agent
from xgail_lib.pacman.emulator import Episode, Game
from xgail_lib.pacman.flaws import FLAWS, Flawed
from xgail_lib.pacman.frames import atari_frames
from xgail_lib.pacman.language import Explanation, Silence, parse
from xgail_lib.pacman.pixel_agent import PixelAgent
from xgail_lib.pacman.pixels import pixel_probe
from xgail_lib.pacman.playing import watch
from xgail_lib.pacman.rules import apply_rules, explain_by_rules
from xgail_lib.pacman.saliency import Saliency, object_saliency
from xgail_lib.pacman.scene import KINDS, GameObject, Move, Scene, read_scene
from xgail_lib.pacman.sight import Sight
from xgail_lib.pacman.specific import sarfa
from xgail_lib.pacman.verified import Description, describe, why_not
from xgail_lib.pacman.video import record

__all__ = [
    "FLAWS",
    "KINDS",
    "Agent",
    "Audit",
    "Description",
    "Episode",
    "Explanation",
    "Flawed",
    "Game",
    "GameObject",
    "Move",
    "PixelAgent",
    "Recipe",
    "Recorder",
    "Saliency",
    "Scene",
    "Sight",
    "Silence",
    "apply_rules",
    "atari_frames",
    "audit",
    "audit_sentences",
    "describe",
    "explain_by_rules",
    "load_agent",
    "object_saliency",
    "parse",
    "pixel_probe",
    "play",
    "read_scene",
    "record",
    "sarfa",
    "train_agent",
    "watch",
    "why_not",
]


def __getattr__(name: str) -> Any:
    """`Recorder` alone needs Gymnasium, which training and explaining do without."""
    if name != "Recorder":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from xgail_lib.pacman.recorder import Recorder

    return Recorder
