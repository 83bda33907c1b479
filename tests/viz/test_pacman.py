import numpy as np
from matplotlib.figure import Figure

from xgail_lib.pacman import Move, Saliency, read_scene
from xgail_lib.pacman.pixels import SPRITE_COLOURS
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.viz.pacman import draw_saliency, stills


def test_a_still_shows_every_ghost_and_pellet_and_keeps_to_the_replay():
    episode = shipped_episodes()[0].until(111)
    steps, rams = [110, 105], episode.rams()
    for step, (ram, picture) in zip(steps, stills(episode, steps), strict=True):
        assert np.array_equal(ram, rams[step])
        for item in read_scene(ram).objects:
            x, y, width, height = item.box
            colour = SPRITE_COLOURS[item.slot] if item.slot < 5 else picture[1, 0]
            if item.kind in ("ghost", "pacman", "pellet"):
                assert (picture[y : y + height, x : x + width] == colour).all(axis=-1).any(), item


def test_what_q_falls_without_is_blue_and_what_it_rises_without_is_red():
    (still,) = stills(shipped_episodes()[0], [80])
    ghost, *_, dot = read_scene(still.ram).others
    axes = Figure().subplots()
    draw_saliency(axes, still, Saliency((dot, ghost), np.array([-1.0, 2.0]), Move.LEFT))
    (dot_red, _, dot_blue, _), (ghost_red, _, ghost_blue, _) = (
        box.get_facecolor() for box in axes.patches[:2]
    )
    assert dot_blue > dot_red
    assert ghost_red > ghost_blue
