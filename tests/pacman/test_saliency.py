import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from xgail_lib.errors import InputError
from xgail_lib.pacman import KINDS, Move, atari_frames, object_saliency, pixel_probe, read_scene
from xgail_lib.pacman.pixels import BACKGROUND
from xgail_lib.pacman.saliency import paint

RED, YELLOW, WALL = (200, 72, 72), (210, 164, 74), (228, 111, 111)


@pytest.fixture(scope="module")
def stack(opening):
    """Four successive observations of the stock game, shortly after play begins."""
    screens, rams = zip(*[(game.screen, game.ram) for game in opening.until(84).replay()][-4:], strict=True)
    return np.array(screens), np.array(rams)


def colour_counter(screens):
    """A network with a known answer: its three Q-values count the red, yellow and wall-coloured pixels."""
    return torch.stack([(screens == torch.tensor(c)).all(-1).sum((1, 2, 3)) for c in (RED, YELLOW, WALL)], 1)


def test_saliency_is_q_without_minus_q_with_in_one_call(start):
    objects, calls = read_scene(start).others, []

    def probe(groups):
        calls.append(groups)
        return np.array([[0, 1000 - sum(item.slot for item in group)] for group in groups])

    saliency = object_saliency(probe, objects)
    assert (saliency.action, len(calls)) == (1, 1)
    assert saliency.values.tolist() == [-item.slot for item in objects]


def test_an_agents_saliency_matches_editing_the_ram_by_hand(agent, start):
    scene, edited = read_scene(start), start.copy()
    edited[117] -= 32  # the pellet at the top left
    saliency = object_saliency(agent.probe(start), scene.objects, Move.RIGHT)
    value = {
        (item.kind, item.box[:2]): value for item, value in zip(scene.objects, saliency.values, strict=True)
    }
    q = agent.q_values([start, edited])[:, Move.RIGHT]
    assert value["pellet", (8, 15)] == pytest.approx(q[1] - q[0], abs=1e-5)
    assert value["pacman", scene.pacman.box[:2]] == pytest.approx(-q[0], abs=1e-5)
    with pytest.raises(InputError, match="no finite Q"):
        object_saliency(agent.probe(start), scene.objects, Move.UP)


@pytest.mark.parametrize("batch_size", [3, 256])
def test_painting_out_removes_an_objects_pixels_from_every_frame_and_no_others(stack, batch_size):
    screens, rams = stack
    objects = read_scene(rams[-1]).objects
    red, her, dot = (next(item for item in objects if item.slot == slot) for slot in (3, 4, 6))
    everything, *rest = pixel_probe(colour_counter, screens, rams, batch_size)([[], [red], [her], [dot]])
    assert everything.min() > 100
    lost = everything - np.array(rest)
    assert lost.tolist() == [[everything[0], 0, 0], [0, everything[1], 0], [0, 0, 4 * 8]]


def test_painting_out_everything_leaves_only_walls_and_background(stack):
    screens, rams = stack
    seen = []
    probe = pixel_probe(lambda batch: seen.append(batch) or torch.zeros(1, 1), screens, rams)
    probe([read_scene(rams[0]).objects])
    assert {tuple(pixel) for pixel in seen[-1][0, :, 1:172].reshape(-1, 3).tolist()} == {WALL, BACKGROUND}


def test_processed_frames_or_a_wrong_output_are_refused(stack):
    screens, rams = stack
    with pytest.raises(InputError, match="before any wrapper"):
        pixel_probe(colour_counter, np.zeros((4, 84, 84), np.uint8), rams)
    with pytest.raises(InputError, match="N, actions"):
        pixel_probe(lambda batch: torch.zeros(len(batch)), screens, rams)([[]])


def test_a_model_that_is_random_or_returns_more_than_q_is_refused(stack):
    dropout = torch.nn.Dropout()

    def model(screens):
        return dropout(atari_frames(screens).flatten(1))

    with pytest.raises(InputError, match=r"model\.eval"):
        pixel_probe(model, *stack)
    dropout.eval()
    assert pixel_probe(model, *stack)([[]]).shape == (1, 4 * 84 * 84)
    with pytest.raises(InputError, match="Pick the Q-values"):
        pixel_probe(lambda screens: (model(screens), None), *stack)


def test_objects_may_come_from_a_generator(agent, start):
    pellets = [item for item in read_scene(start).objects if item.kind == "pellet"]
    assert object_saliency(agent.probe(start), iter(pellets)).objects == tuple(pellets)


def test_preprocessing_takes_numpy_and_refuses_channels_first(stack):
    screens = stack[0]
    assert torch.equal(atari_frames(screens), atari_frames(torch.from_numpy(screens)))
    with pytest.raises(InputError, match="raw RGB"):
        atari_frames(screens.transpose(0, 3, 1, 2))


def test_preprocessing_agrees_with_pillow(stack):
    screen = stack[0][0]
    enlarged = Image.fromarray(screen).convert("F").resize((84 * 40, 84 * 5), Image.Resampling.NEAREST)
    expected = np.array(enlarged).reshape(84, 5, 84, 40).mean(axis=(1, 3))
    np.testing.assert_allclose(atari_frames(torch.from_numpy(screen)), expected, atol=0.01)


def test_the_six_channel_map_holds_each_kind_in_its_own_channel(agent, rams):
    scene = read_scene(rams[200])
    saliency = object_saliency(agent.probe(rams[200]), scene.objects)
    maps = saliency.maps()
    assert maps.shape == (6, 100, 100)
    for kind, layer in zip(KINDS, maps, strict=True):
        pairs = zip(scene.objects, saliency.values, strict=True)
        expected = sum(value * item.box.width * item.box.height for item, value in pairs if item.kind == kind)
        assert layer.sum() * 1.6 * 1.72 == pytest.approx(expected, rel=1e-3, abs=1e-3)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 159), st.integers(0, 160), st.integers(1, 10), st.integers(1, 10))
def test_a_painted_box_is_the_average_of_its_pixels_even_in_a_tunnel(x, y, width, height):
    pixels = np.zeros((172, 160))
    pixels[y : y + height, np.arange(x, x + width) % 160] = 1
    painted = paint(torch.tensor([[x, y, width, height]]), torch.tensor([0]), torch.ones(1), depth=1, size=4)
    np.testing.assert_allclose(painted[0], pixels.reshape(4, 43, 4, 40).mean(axis=(1, 3)), atol=1e-6)
