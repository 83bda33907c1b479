"""Every table about the learned explainers, recomputed from the sentences that they wrote."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xgail_lib.course.records import Lab, Result, recorded_as, with_interval
from xgail_lib.course.studies.pacman.frames import BLOCKS, mean_over_play, share
from xgail_lib.course.studies.pacman.learning import (
    CENTRED,
    COMMONEST,
    FULL_MODEL,
    NEIGHBOUR,
    RULES,
    STATE_ONLY,
    load_sentences,
)
from xgail_lib.pacman.language import (
    CLASS_ONE,
    EAT,
    Explanation,
    compose,
    directions_of,
    mention_of,
    mirrored,
    parse,
)
from xgail_lib.pacman.learned import TABLE_1
from xgail_lib.pacman.learned.scoring import actions_named, bleu, inventory, judge, precision_and_recall
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.pacman.rules import MOST_OBJECTS, RADIUS
from xgail_lib.pacman.scene import DOT, GHOST, MOVES, Move, Scene, read_scene
from xgail_lib.pacman.survey import p_value

# Each model's name within the names of figures.
KEYS = {name: f"model{number}" for number, name in enumerate(TABLE_1, 1)}
NO_SALIENCY = "a rule without saliency"
KEYS |= {NO_SALIENCY: "no_saliency", CENTRED: "best", NEIGHBOUR: "neighbour", COMMONEST: "commonest"}
PAPERS_BLEU4 = dict(zip(TABLE_1, (0.166, 0.224, 0.350, 0.319, 0.322, 0.487, 0.501), strict=True))  # Table 2
CONTESTS = (
    (3, 2),
    (5, 4),
    (7, 6),
    (7, 1),
    (7, 3),
    (7, 5),
    (6, 2),
    (6, 4),
)  # in each, the paper's winner first
SIZES = {"one": (1, 1), "two": (2, 2), "more": (3, 4), "several": (2, 4)}  # objects in a sentence
PAPERS_T_TESTS = {"rules": (2.989, 0.004), "learned": (2.020, 0.047)}  # t(74) and p, section 5.1.2


@recorded_as("pacman_bleu_of_seven")
def bleu_of_seven(lab: Lab) -> Result:
    """Table 2, and the gaps in test BLEU-4 on which the paper's conclusions rest."""
    return _bleu_table("seven", FULL_MODEL, "verbal.bleu4_paper_model", CONTESTS)


@recorded_as("pacman_bleu_of_eighth")
def bleu_of_eighth(lab: Lab) -> Result:
    """The same table for our own model and the three baselines."""
    return _bleu_table("centred", CENTRED, "verbal.bleu4_best")


def _bleu_table(group: str, model: str, headline: str, contests: Sequence[tuple[int, int]] = ()) -> Result:
    """Intervals on test BLEU-4 come from its spread over stretches of play."""
    written, facts = load_sentences(group)
    references = {split: sentences.pop(RULES) for split, sentences in written.items()}
    if group == "centred":
        written["test"][NO_SALIENCY] = _without_saliency(facts["rams"], parsed(references["test"]))
    table = {
        name: {
            split: bleu(written[split][name], references[split])
            for split in written
            if name in written[split]
        }
        for name in written["test"]
    }
    figures = {headline: table[model]["test"][3], f"{headline}_train": table[model]["train"][3]}
    scores = {}  # of the whole test set, and then of each stretch
    for name, sentences in written["test"].items():
        both = np.array([sentences, references["test"]])
        blocks = np.array_split(both, min(BLOCKS, len(sentences)), axis=1)
        scores[KEYS[name]] = np.array([table[name]["test"][3], *(bleu(*x.tolist())[3] for x in blocks)])
    named = {f"verbal.bleu4.{key}": values for key, values in scores.items()}
    named |= {f"verbal.gap.{a}_{b}": scores[f"model{a}"] - scores[f"model{b}"] for a, b in contests}
    for name, (whole, *stretches) in named.items():
        spread = with_interval(name, stretches)
        figures |= {key: float(value - spread[name] + whole) for key, value in spread.items()}
    return Result(figures, details=table)


@recorded_as("pacman_next_action")
def next_action(lab: Lab) -> Result:
    """Section 5.2.4: the move that a sentence names, from inputs that end a step earlier.

    One baseline keeps her heading. The other repeats the agent's last push, which no model is shown.
    """
    written, facts = load_sentences("next")
    actual = actions_named(written["test"][RULES])
    predicted = {KEYS[name]: actions_named(written["test"][name]) for name in (STATE_ONLY, FULL_MODEL)}
    predicted["heading"] = facts["headings"]
    pushes = {episode.seed: episode.actions for episode in shipped_episodes("test")}
    predicted["repeat"] = np.array([pushes[seed][step] for seed, step in facts["moments"]])
    turns = actual != facts["headings"]
    figures = {"verbal.next.turns": float(turns.mean())}
    for key, moves in predicted.items():
        right = moves == actual
        figures |= share(f"verbal.next.{key}.all", right) | share(f"verbal.next.{key}.turns", right[turns])
        figures |= share(f"verbal.next.{key}.straight", right[~turns])
        if key in KEYS.values():
            for baseline in ("heading", "repeat"):
                gain = 1.0 * right - (predicted[baseline] == actual)
                figures |= mean_over_play(f"verbal.next.{key}.over_{baseline}", gain)
    figures["verbal.next_action_accuracy"] = figures[f"verbal.next.{KEYS[FULL_MODEL]}.all"]
    return Result(
        figures, details={key: precision_and_recall(moves, actual) for key, moves in predicted.items()}
    )


@recorded_as("pacman_what_sentences_say")
def what_sentences_say(lab: Lab) -> Result:
    """Parse every test sentence, and compare it with the rules' explanation and with the screen."""
    figures: dict[str, float] = {}
    for group in ("seven", "centred"):
        written, facts = load_sentences(group)
        references, present = parsed(written["test"].pop(RULES)), [*map(inventory, facts["rams"])]
        if group == "centred":
            written["test"][NO_SALIENCY] = _without_saliency(facts["rams"], references)
        sizes = np.array([len(said.mentions) for said in references])
        for name, sentences in written["test"].items():
            verdicts = [*map(judge, sentences, references, present)]
            exact = np.array([found["exact"] for found in verdicts])
            for size, (least, most) in SIZES.items():
                figures |= share(
                    f"verbal.exact_{size}.{KEYS[name]}", exact[(least <= sizes) & (sizes <= most)]
                )
            for question in verdicts[0]:
                figures |= share(f"verbal.{question}.{KEYS[name]}", [found[question] for found in verdicts])
    figures |= {
        f"verbal.sentences_{size}": int(np.sum((a <= sizes) & (sizes <= b))) for size, (a, b) in SIZES.items()
    }
    figures["verbal.exact_several_objects"] = figures[f"verbal.exact_several.{KEYS[CENTRED]}"]
    figures |= share("verbal.action.heading", facts["headings"] == [said.action for said in references])
    return Result(figures)


def guess_without_saliency(scene: Scene, move: Move) -> Explanation:
    """A guess at the rules' sentence that knows her move and the objects, and never consults the agent.

    It names all but the dots within the attention area. If that gives no reason, or a ghost is among them,
    it adds the nearest dot ahead.
    """
    nearby = scene.within(RADIUS)
    mentions = [
        mention_of(x.kind, way, move) for x, way in zip(nearby, directions_of(scene, nearby), strict=True)
    ]
    named = [mention for mention in mentions if mention.kind != DOT][:MOST_OBJECTS]
    if not any(one.role in CLASS_ONE for one in named) or any(one.kind == GHOST for one in named):
        dots_ahead = [mention for mention in mentions if (mention.kind, mention.role) == (DOT, EAT)]
        named = named[: MOST_OBJECTS - 1] + dots_ahead[:1]
    return compose(move, named)


def _without_saliency(rams: np.ndarray, references: list[Explanation]) -> list[str]:
    return [
        guess_without_saliency(read_scene(ram), said.action).text
        for ram, said in zip(rams, references, strict=True)
    ]


@recorded_as("pacman_bleu_of_lies")
def bleu_of_lies(lab: Lab) -> Result:
    """The BLEU-4 of the rules' own test sentences, once each has been made false."""
    references = load_sentences("centred")[0]["test"][RULES]
    opposite = dict(zip(MOVES, MOVES[2:] + MOVES[:2], strict=True))
    lies = {
        "opposite_move": [replace(said, action=opposite[said.action]).text for said in parsed(references)],
        "mirrored": [mirrored(said).text for said in parsed(references)],
    }
    figures = {}
    for name, sentences in lies.items():
        false = [pair for pair in zip(sentences, references, strict=True) if pair[0] != pair[1]]
        figures[f"verbal.lie.{name}"] = bleu(*zip(*false, strict=True))[3]
    return Result(figures)


@recorded_as("pacman_reported_p_values")
def reported_p_values(lab: Lab) -> Result:
    """The p values that follow from the t values of the paper's user test, with 75 people in each arm."""
    return Result({f"verbal.p.{arm}": p_value(t, 74) for arm, (t, _) in PAPERS_T_TESTS.items()})


def parsed(references: list[str]) -> list[Explanation]:
    return [explanation for text in references if (explanation := parse(text))]
