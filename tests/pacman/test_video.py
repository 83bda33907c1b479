import numpy as np
import pytest
from PIL import Image, ImageSequence

from xgail_lib import pacman
from xgail_lib.errors import InputError


def test_a_gif_stops_at_each_true_sentence_for_long_enough_to_read(agent, tmp_path):
    captions = pacman.record(agent.q_values, tmp_path / "game.gif", steps=125)
    moments = list(pacman.watch(agent, steps=125))
    assert captions
    assert all(
        caption.text == pacman.describe(agent, moments[caption.step].sight).text for caption in captions
    )
    assert all(caption.seconds >= len(caption.text.split()) / 5 for caption in captions)
    with Image.open(tmp_path / "game.gif") as film:
        seconds = np.array([frame.info["duration"] for frame in ImageSequence.Iterator(film)]) / 1000
    assert seconds[seconds > 1].tolist() == [caption.seconds for caption in captions]


@pytest.mark.slow
def test_an_mp4_of_the_pixel_agent_lasts_as_long_as_its_steps_and_stops(tmp_path):
    imageio_ffmpeg = pytest.importorskip("imageio_ffmpeg")
    captions = pacman.record(pacman.load_agent("pixels"), tmp_path / "game.mp4", steps=90)
    _, seconds = imageio_ffmpeg.count_frames_and_secs(tmp_path / "game.mp4")
    assert 1 < seconds - sum(caption.seconds for caption in captions) < 3


@pytest.mark.parametrize(
    ("name", "steps", "cause"),
    [
        ("mine.gif", 90, "exists"),
        ("a.avi", 90, "ends in"),
        ("a.gif", 10**6, "1 to"),
        ("a.gif", 5, "opening tune"),
    ],
)
def test_a_bad_request_writes_nothing(agent, tmp_path, name, steps, cause):
    (tmp_path / "mine.gif").write_text("mine")
    with pytest.raises(InputError, match=cause):
        pacman.record(agent, tmp_path / name, steps)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
