"""Judging generated sentences: by their words, as the paper does, and by what they say."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.pacman.language import Explanation, directions_of, parse
from xgail_lib.pacman.scene import MOVES, read_scene


def bleu(sentences: Sequence[str], references: Sequence[str]) -> list[float]:
    """Corpus BLEU-1 to BLEU-4 by sacrebleu, from 0 to 1."""
    try:
        from sacrebleu import BLEU
    except ImportError as error:
        raise InputError(
            'Scoring BLEU needs sacrebleu: pip install ".[pacman]" in the repository.'
        ) from error
    if len(sentences) != len(references) or not len(sentences):
        raise InputError(f"Give one reference for each sentence, not {len(references)} for {len(sentences)}.")
    found = BLEU().corpus_score(list(sentences), [list(references)])
    return [
        BLEU.compute_bleu(found.counts, found.totals, found.sys_len, found.ref_len, max_ngram_order=n).score
        / 100
        for n in range(1, 5)
    ]


def judge(sentence: str, reference: Explanation, present: Counter[tuple[str, str]]) -> dict[str, bool]:
    """Compare what a sentence says with the rules' explanation, and with what is on the screen."""
    said = parse(sentence)
    mentions = said.mentions if said else ()
    named = Counter((mention.kind, mention.direction) for mention in mentions)
    wanted = Counter((mention.kind, mention.direction) for mention in reference.mentions)
    return {
        "action": said is not None and said.action == reference.action,
        "objects": sorted(m.kind for m in mentions) == sorted(m.kind for m in reference.mentions),
        "directions": named == wanted,
        "exact": said == reference,
        "invented": bool(named - present),
        "well_formed": said is not None and said.text == sentence and bool(mentions),
    }


def inventory(ram: np.ndarray) -> Counter[tuple[str, str]]:
    """How many objects of each kind lie in each direction from Pac-Man, at any distance."""
    scene = read_scene(ram)
    others = scene.others
    return Counter(zip((item.kind for item in others), directions_of(scene, others), strict=True))


def actions_named(sentences: Sequence[str]) -> np.ndarray:
    """The move that each sentence names, or 0 if it names none."""
    return np.array([said.action if (said := parse(sentence)) else 0 for sentence in sentences])


def precision_and_recall(predicted: np.ndarray, actual: np.ndarray) -> dict[str, tuple[float, float]]:
    """For each move; zero where it is never predicted, or never made."""
    scores = {}
    for move in MOVES:
        named, made = predicted == move, actual == move
        hits = np.sum(named & made)
        scores[move.word] = (hits / max(named.sum(), 1), hits / max(made.sum(), 1))
    return scores
