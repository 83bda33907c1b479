"""Checking scenes read from RAM against the pixels that the console draws."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from xgail_lib.course.records import Lab, Result, recorded_as
from xgail_lib.pacman.emulator import FRAMES_PER_STEP, Episode, Game
from xgail_lib.pacman.maze import MAZE_HEIGHT, SCREEN_WIDTH
from xgail_lib.pacman.pixels import BACKGROUND, SPRITE_COLOURS
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.pacman.scene import (
    CHERRY,
    DOT,
    EDIBLE_GHOST,
    IN_PLAY,
    MAZE,
    PACMAN_SLOT,
    PELLET,
    PHASE,
    Box,
    GameObject,
    States,
    read_scene,
)

Reader = Callable[[np.ndarray], Sequence[GameObject]]
Frame = tuple[np.ndarray, np.ndarray]  # the RAM before a frame is drawn, and the picture of the maze
WINDOW = 32  # frames; a pellet is dark for eight at a time, and a sprite in a crowd can be for longer
_EDIBLE_COLOURS = [(66, 114, 194), (214, 214, 214)]


@recorded_as("pacman_scenes_against_pixels")
def scenes_against_pixels(lab: Lab) -> Result:
    """Compare the two through the longest recorded game, which visits all four mazes."""
    episode = max(shipped_episodes("train"), key=lambda episode: len(episode.actions))
    tally = compare_with_pixels(episode, every=12)
    total = sum(tally.values(), Counter[str]())
    figures: dict[str, float] = {
        f"pacman.scenes.{key.replace(' ', '_')}": total[key]
        for key in ("frames", "stray pixels", "objects unseen")
    }
    return Result(figures, episode.seed, details={str(maze): dict(tally[maze]) for maze in sorted(tally)})


def compare_with_pixels(
    episode: Episode, every: int, read: Reader = lambda ram: read_scene(ram).objects
) -> dict[int, Counter[str]]:
    """For each maze, count "stray pixels" that no object's box covers, and "objects unseen" in their boxes.

    One window of frames in `every` is examined. Walls are found from the pixels: what is never background.
    """
    windows = defaultdict(list)
    game, frames = Game(episode.seed), []
    for number, action in enumerate(np.repeat(episode.actions, FRAMES_PER_STEP).tolist()):
        ram = game.ram
        game.step(action, frames=1)
        if number // WINDOW % every == 0 and ram[PHASE] == game.ram[PHASE] == IN_PLAY:
            frames.append((ram, _packed(game.screen[:MAZE_HEIGHT])))
        if number % WINDOW == WINDOW - 1:
            if len(frames) == WINDOW:
                windows[int(ram[MAZE])].append(frames)
            frames = []
    tally = {}
    for maze, found in windows.items():
        walls = np.all([picture != _packed(BACKGROUND) for window in found for _, picture in window], axis=0)
        tally[maze] = sum((_compare(window, walls, read) for window in found), Counter[str]())
    return tally


def _compare(window: list[Frame], walls: np.ndarray, read: Reader) -> Counter[str]:
    tally = Counter({"frames": len(window)})
    listed, seen = Counter[tuple[str, int]](), set()
    for ram, picture in window:
        stray = (picture != _packed(BACKGROUND)) & ~walls
        state = States(ram[None])
        for x, y in state.centres[0, :PACMAN_SLOT][
            (state.in_game & ~state.dangerous & ~state.edible)[0]
        ].tolist():
            eyes = _cells(Box(x - 4, y - 4, 8, 5))  # only part of a ghost's box: its body must be gone
            stray[eyes] = False
            tally["eyes"] += 1
        for item in read(ram):
            cells, key = _cells(item.box), (item.kind, item.slot)
            stray[cells] = False
            listed[key] += 1
            tally["in a tunnel"] += item.box[0] + item.box[2] > SCREEN_WIDTH
            if key not in seen and _shows(item, picture[cells]):
                seen.add(key)
        tally["stray pixels"] += int(stray.sum())
    lasting = {key for key, frames in listed.items() if frames == len(window)}
    tally["objects unseen"] = len(lasting - seen)
    return tally + Counter(kind for kind, _ in lasting)


def _shows(item: GameObject, patch: np.ndarray) -> bool:
    """Whether a box holds the colour of its object. A sprite may be passing over a dot."""
    if item.kind in (DOT, PELLET):
        return bool((patch != _packed(BACKGROUND)).all())
    if item.kind == CHERRY:  # fruit comes in many colours, and the pear in that of the walls
        return bool((~np.isin(patch, _packed([BACKGROUND, *SPRITE_COLOURS]))).sum() > 16)
    return bool(
        np.isin(
            patch, _packed(_EDIBLE_COLOURS if item.kind == EDIBLE_GHOST else SPRITE_COLOURS[item.slot])
        ).any()
    )


def _cells(box: Box) -> tuple[slice, slice | np.ndarray]:
    x, y, width, height = box
    wraps = not 0 <= x <= SCREEN_WIDTH - width
    return slice(y, y + height), np.arange(x, x + width) % SCREEN_WIDTH if wraps else slice(x, x + width)


def _packed(colours: object) -> np.ndarray:
    """One number for each RGB colour."""
    return np.asarray(colours) @ np.array([1 << 16, 1 << 8, 1], np.int32)
