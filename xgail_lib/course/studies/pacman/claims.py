"""The claims of Wang and others (arXiv 2008.01508), each beside what we measured."""

from collections.abc import Mapping

from xgail_lib.course.claims import Claim, quote
from xgail_lib.course.studies.pacman.judging import PAPERS_T_TESTS

NEARLY_ALWAYS = 0.9
LEAST_BLEU_GAP = 0.02  # each model was trained once, and another seed might reverse a smaller gap


def claims(figures: Mapping[str, float]) -> list[Claim]:
    """Verdicts follow from the recorded figures."""
    return [
        *_about_the_rules(figures),
        *_about_learning(figures),
        *_about_truth(figures),
        *_about_people(figures),
    ]


def _weakest(figures: Mapping[str, float], names: list[str]) -> tuple[float, float]:
    """The lowest low end and the lowest high end: a claim about several figures needs them all."""
    return min(figures[f"{name}.low"] for name in names), min(figures[f"{name}.high"] for name in names)


def _about_the_rules(figures: Mapping[str, float]) -> list[Claim]:
    def sign(statement: str, *kinds: str) -> Claim:
        """The verdict is on the distance agent, which is the one that the book explains."""
        ours = ", ".join(quote(figures, f"pacman.signs.{kind}", ".0%") for kind in kinds)
        other = ", ".join(f"{figures[f'pacman.signs_channels.{kind}']:.0%}" for kind in kinds)
        low, high = _weakest(figures, [f"pacman.signs.{kind}" for kind in kinds])
        holds = None if low < NEARLY_ALWAYS <= high else low >= NEARLY_ALWAYS
        return Claim(statement, "section 3.2", "expected", f"{ours}; our second agent: {other}", holds, 8)

    # The paper gives neither a radius nor a rule for a lone dot, so a verdict must hold for every reading.
    ours, strictest = figures["pacman.rule_coverage"], figures["pacman.rule_coverage_strict_smallest_area"]
    gap = "pacman.flips.rules.over_matched"
    low, high = _weakest(figures, [gap])
    return [
        sign(
            "Removing a cherry, a pellet or a dot lowers Q (taken as: at least nine times in ten)",
            *("cherry", "pellet", "dot"),
        ),
        sign("Removing an edible ghost lowers Q (likewise)", "edible_ghost"),
        sign("Removing a ghost raises Q (likewise)", "ghost"),
        Claim(
            "The rules can explain only a small share of frames",
            "section 5.2.1",
            "under 25%",
            f"{quote(figures, 'pacman.rule_coverage', '.0%')} by our reading of the rules, but as little as "
            f"{strictest:.0%} by others that the paper leaves open",
            ours < 0.25 if (ours < 0.25) == (strictest < 0.25) else None,
            9,
        ),
        Claim(
            "The rules' explanations are accurate (taken as: what they name changes the move more often than "
            "the nearest objects of the same kind and side do)",
            "section 6",
            "not measured",
            f"{quote(figures, 'pacman.flips.rules.named', '.0%')} against "
            f"{quote(figures, 'pacman.flips.rules.matched', '.0%')}, a gap of {quote(figures, gap, '.1%')}",
            True if low > 0 else False if high < 0 else None,
            9,
        ),
    ]


def _about_learning(figures: Mapping[str, float]) -> list[Claim]:
    bleu = {number: figures[f"verbal.bleu4.model{number}"] for number in range(1, 8)}
    best = max(bleu, key=bleu.__getitem__)

    # A model that names her present move less often than her heading does has failed to train.
    failed = {n for n in bleu if figures[f"verbal.action.model{n}"] < figures["verbal.action.heading"]}

    def excuse(*models: int) -> str:
        """No verdict rests on such a model."""
        return "".join(f"; our model {number} failed to train" for number in sorted(failed & set(models)))

    def wins(statement: str, theirs: str, *contests: tuple[int, int]) -> Claim:
        ours = "; ".join(f"{bleu[first]:.3f} against {bleu[second]:.3f}" for first, second in contests)
        low, high = _weakest(figures, [f"verbal.gap.{first}_{second}" for first, second in contests])
        holds = True if low > LEAST_BLEU_GAP else False if high < -LEAST_BLEU_GAP else None
        doubt = excuse(*(number for contest in contests for number in contest))
        return Claim(statement, "Table 2", theirs, ours + doubt, None if doubt else holds, 10)

    shared = "; but our model 7 has the frame encoder that failed to train in model 6" if 6 in failed else ""
    attention = {name: figures[f"verbal.attention.{name}"] for name in ("frames", "positions", "saliency")}
    accuracy = {number: figures[f"verbal.next.model{number}.all"] for number in (6, 7)}
    return [
        Claim(
            "The full model reaches a test BLEU-4 of 0.501. Our agent and template differ, so the two "
            "scores do not compare",
            "Table 2",
            "0.501",
            quote(figures, "verbal.bleu4.model7"),
            None,
            10,
            testable=False,
        ),
        Claim(
            "The full model is the best of the seven",
            "Table 2",
            "model 7",
            f"model {best}{shared}",
            None if shared else best == 7,
            10,
        ),
        wins(
            "Three inputs with attention beat frames alone, for ResNet and VGG",
            "0.350 against 0.224; 0.322 against 0.319",
            *((3, 2), (5, 4)),
        ),
        wins("They do so for the proposed encoder too", "0.501 against 0.487", (7, 6)),
        wins(
            "Attention helps, on the same three inputs (each model was trained once, so a gap under "
            f"{LEAST_BLEU_GAP} either way settles nothing)",
            "0.501 against 0.166",
            (7, 1),
        ),
        wins(
            "The proposed encoder beats ResNet and VGG, with attention and with frames alone",
            "0.501 against 0.350 and 0.322; 0.487 against 0.224 and 0.319",
            *((7, 3), (7, 5), (6, 2), (6, 4)),
        ),
        Claim(
            "The position map gets the most attention",
            "Figure 6",
            "one example",
            ", ".join(f"{name} {weight:.0%}" for name, weight in attention.items()),
            max(attention, key=attention.__getitem__) == "positions",
            10,
        ),
        Claim(
            "Models 6 and 7 both predict the next action with accuracy over 0.64",
            "section 5.2.4",
            "over 0.64",
            f"{accuracy[6]:.3f} and {accuracy[7]:.3f}; keeping her heading scores "
            f"{figures['verbal.next.heading.all']:.3f}, and repeating the last push "
            f"{figures['verbal.next.repeat.all']:.3f}{excuse(6, 7)}",
            None if excuse(6, 7) else min(accuracy.values()) > 0.64,
            10,
        ),
        Claim(
            "Model 7 predicts the next action better than model 6",
            "section 5.2.4",
            "stated",
            " against ".join(quote(figures, f"verbal.next.model{number}.all") for number in (7, 6))
            + excuse(6, 7),
            None if excuse(6, 7) else accuracy[7] > accuracy[6],
            10,
        ),
    ]


def _about_truth(figures: Mapping[str, float]) -> list[Claim]:
    def tolerates(statement: str, damage: str) -> Claim:
        learned, rules = (figures[f"verbal.{damage}.directions.{key}"] for key in ("model7", "rules"))
        clean = figures["verbal.clean.directions.model7"]
        moves = [figures[f"verbal.{damage}.action.{key}"] for key in ("model7", "rules")]
        ours = (
            f"right objects and directions: learned {learned:.0%} ({clean:.0%} undamaged), "
            f"rules {rules:.0%}; right move: {moves[0]:.0%} and {moves[1]:.0%}"
        )
        return Claim(statement, "section 4", "not measured", ours, learned > rules, 11)

    return [
        tolerates(
            "The learned model bears noisy saliency better than the rules (taken as: with noise of a tenth "
            "of a dot, it more often names the right objects and directions)",
            "some_noise",
        ),
        tolerates(
            "It bears a recogniser that misses half of the objects better than the rules (likewise)",
            "half_missing",
        ),
        tolerates("It bears the loss of every object's saliency better than the rules", "all_missing"),
        Claim(
            "It explains frames that the rules skip (taken as: mostly the right move, and nothing invented)",
            "section 5.3",
            "not measured",
            quote(figures, "verbal.skipped.true.model7", ".0%"),
            figures["verbal.skipped.true.model7"] > 0.5,
            11,
        ),
    ]


def _about_people(figures: Mapping[str, float]) -> list[Claim]:
    reported = {arm: p for arm, (_, p) in PAPERS_T_TESTS.items()}
    return [
        Claim(
            "People find sentences more satisfying than saliency maps alone",
            "section 5.1.2",
            "5.11 against 4.89 (rules); 5.08 against 4.93 (learned)",
            "needs 150 people; the chapter has the questionnaire",
            None,
            11,
            testable=False,
        ),
        Claim(
            "The user test's p values follow from its t values",
            "section 5.1.2",
            " and ".join(f"{p:.3f}" for p in reported.values()),
            " and ".join(f"{figures[f'verbal.p.{arm}']:.4f}" for arm in reported),
            all(round(figures[f"verbal.p.{arm}"], 3) == p for arm, p in reported.items()),
            11,
        ),
    ]
