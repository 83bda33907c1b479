from hypothesis import given, settings
from hypothesis import strategies as st

from xgail_lib.pacman import Move, parse
from xgail_lib.pacman.language import DIRECTIONS, NAMED_KINDS, Mention, compose, mention_of, mirrored
from xgail_lib.pacman.learned.paper_model import LONGEST, VOCABULARY, words_of


@st.composite
def explanations(draw):
    action = draw(st.sampled_from(Move))
    objects = st.tuples(st.sampled_from(NAMED_KINDS), st.sampled_from(DIRECTIONS))
    distinct = draw(st.lists(objects, min_size=1, max_size=4))
    named = draw(st.lists(st.sampled_from(distinct), min_size=1, max_size=4))
    return compose(action, [mention_of(kind, direction, action) for kind, direction in named])


@settings(derandomize=True, max_examples=150)
@given(explanations())
def test_text_parses_back_and_fits_the_vocabulary(explanation):
    assert parse(explanation.text) == explanation
    assert set(words_of(explanation.text)) <= set(VOCABULARY)
    assert len(words_of(explanation.text)) < LONGEST


@settings(derandomize=True, max_examples=50)
@given(explanations())
def test_a_mirror_swaps_the_words_left_and_right(explanation):
    swapped = explanation.text.replace("left", "@").replace("right", "left").replace("@", "right")
    assert mirrored(explanation) == parse(swapped)


def test_a_garbled_sentence_yields_its_whole_phrases():
    said = parse("Pac-Man moves up to eat the the dot above her and the ghost on. As a result")
    assert (said.action, said.mentions) == (Move.UP, (Mention("dot", "above her", "to eat"),))
    assert parse("the dot above her") is None
    assert parse("Pac-Man moves upper-left") is None
