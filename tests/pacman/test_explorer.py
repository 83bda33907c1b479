import pytest

from xgail_lib import pacman
from xgail_lib.viz import explorers


@pytest.mark.slow
@pytest.mark.parametrize("reads", ["ram", "pixels"])
def test_the_game_explorer_takes_any_agent(reads):
    agent = pacman.load_agent("pixels") if reads == "pixels" else pacman.load_agent("channels").q_values
    explorer, moments = explorers.game(agent, steps=72), list(pacman.watch(agent, steps=72))
    assert len(explorer.views) == len(moments)
    assert not explorer.scenery["learned"]
    explorer.choose(step=2, rival=pacman.Move.UP)
    assert explorer.view["text"] == pacman.why_not(agent, moments[2].sight, "up").text
