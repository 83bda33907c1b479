"""The claims of Wang and others (arXiv 2008.01508), each beside what we measured."""

from collections.abc import Mapping

from xgail_lib.claims import Claim, quote
from xgail_lib.pacman.language import NAMED_KINDS
from xgail_lib.pacman.studies.judging import PAPERS_T_TESTS

NEARLY_ALWAYS = 0.9


def claims(figures: Mapping[str, float]) -> list[Claim]:
    """Verdicts follow from the recorded figures."""
    return [
        *_about_the_rules(figures),
        *_about_learning(figures),
        *_about_truth(figures),
        *_about_people(figures),
    ]


def _about_the_rules(figures: Mapping[str, float]) -> list[Claim]:
    signs = {kind: figures[f"pacman.signs.{kind.replace(' ', '_')}"] for kind in NAMED_KINDS}
    ghost = signs.pop("ghost")
    return [
        Claim(
            "Removing something edible lowers Q (taken as: at least nine times in ten)",
            "section 3.2",
            "assumed",
            ", ".join(f"{kind} {held:.0%}" for kind, held in signs.items()),
            min(signs.values()) >= NEARLY_ALWAYS,
            8,
        ),
        Claim(
            "Removing a ghost raises Q (likewise)",
            "section 3.2",
            "assumed",
            quote(figures, "pacman.signs.ghost", ".0%"),
            ghost >= NEARLY_ALWAYS,
            8,
        ),
        Claim(
            "The rules can explain only a small share of frames",
            "section 5.2.1",
            "under 25%",
            quote(figures, "pacman.rule_coverage", ".0%"),
            figures["pacman.rule_coverage"] < 0.25,
            9,
        ),
        Claim(
            "The rules' explanations are accurate (taken as: what they name changes the move more often than "
            "the nearest objects do)",
            "section 6",
            "not measured",
            f"{quote(figures, 'pacman.flips.rules.named', '.0%')} against "
            f"{quote(figures, 'pacman.flips.rules.nearest', '.0%')}",
            figures["pacman.flips.rules.named.low"] > figures["pacman.flips.rules.nearest.high"],
            9,
        ),
    ]


def _about_learning(figures: Mapping[str, float]) -> list[Claim]:
    bleu = {number: figures[f"verbal.bleu4.model{number}"] for number in range(1, 8)}
    best = max(bleu, key=bleu.__getitem__)

    def wins(statement: str, theirs: str, *contests: tuple[int, int]) -> Claim:
        ours = "; ".join(f"{bleu[first]:.3f} against {bleu[second]:.3f}" for first, second in contests)
        clear = all(figures[f"verbal.gap.{first}_{second}.low"] > 0 for first, second in contests)
        return Claim(statement, "Table 2", theirs, ours, clear, 10)

    attention = {name: figures[f"verbal.attention.{name}"] for name in ("frames", "positions", "saliency")}
    accuracy = {number: figures[f"verbal.next.model{number}.all"] for number in (6, 7)}
    return [
        Claim(
            "The full model reaches a test BLEU-4 of 0.501",
            "Table 2",
            "0.501",
            quote(figures, "verbal.bleu4.model7"),
            bleu[7] >= 0.501,
            10,
        ),
        Claim(
            "The full model is the best of the seven", "Table 2", "model 7", f"model {best}", best == 7, 10
        ),
        wins(
            "Three inputs with attention beat frames alone, for ResNet, VGG and the proposed encoder",
            "0.350 against 0.224; 0.322 against 0.319; 0.501 against 0.487",
            *((3, 2), (5, 4), (7, 6)),
        ),
        wins(
            "Attention helps, on the same three inputs (taken as: by any margin beyond the test games' luck)",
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
            f"{figures['verbal.next.repeat.all']:.3f}",
            min(accuracy.values()) > 0.64,
            10,
        ),
        Claim(
            "Model 7 predicts the next action better than model 6",
            "section 5.2.4",
            "stated",
            " against ".join(quote(figures, f"verbal.next.model{number}.all") for number in (7, 6)),
            accuracy[7] > accuracy[6],
            10,
        ),
    ]


def _about_truth(figures: Mapping[str, float]) -> list[Claim]:
    def tolerates(statement: str, damage: str) -> Claim:
        learned, rules = (figures[f"verbal.{damage}.directions.{key}"] for key in ("model7", "rules"))
        ours = f"right objects and directions: learned {learned:.0%}, rules {rules:.0%}"
        return Claim(statement, "section 4", "not measured", ours, learned > rules, 11)

    return [
        tolerates(
            "The learned model bears noisy saliency (a tenth of a dot) better than the rules", "some_noise"
        ),
        tolerates(
            "It bears a recogniser that misses half of the objects better than the rules", "half_missing"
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
