"""The claims of the xGAIL paper, each beside what we measured in San Francisco."""

from collections.abc import Mapping

from xgail_lib.course.claims import Claim, quote
from xgail_lib.taxi.explaining.findings import FINDINGS, VERDICTS

Figures = Mapping[str, float]
SMOOTH = 0.3  # the least Moran's I that we call smooth: half that of real maps
LEAST_LEAD = 0.01  # in probability; a smaller lead would not show in the paper's figure
MOST_FALSE = 0.05
SETTINGS = {
    "published": "as printed",
    "released": "with the released code's changes",
    "recommended": "with ours",
}


def claims(figures: Figures) -> list[Claim]:
    """Verdicts follow from the recorded figures."""
    return [*_about_learning(figures), *_about_am(figures), *_about_rise(figures), *_about_drivers(figures)]


def _above(figures: Figures, name: str, rival: str | float) -> bool:
    """Is the whole of one 95% interval above a number, or above another interval?"""
    return figures[f"{name}.low"] > (figures[f"{rival}.high"] if isinstance(rival, str) else rival)


def _sign(figures: Figures, name: str) -> bool | None:
    """True if a 95% interval lies above zero, False if below, and None if it spans zero."""
    return True if figures[f"{name}.low"] > 0 else False if figures[f"{name}.high"] < 0 else None


def _each(figures: Figures, pattern: str, labels: Mapping[str, str], style: str = ".2f") -> str:
    return "; ".join(f"{label} {quote(figures, pattern.format(key), style)}" for key, label in labels.items())


def _about_learning(figures: Figures) -> list[Claim]:
    table, heading_table = figures["taxi.cell_table.nll"], figures["taxi.heading_table.nll"]
    return [
        Claim(
            "GAIL recovers the drivers' strategy (taken as: on the paper's observation, it beats a count "
            "table by cell on test days), given our classifier, which is told the policy",
            "section 5",
            "no fit reported",
            f"NLL {quote(figures, 'taxi.seeds.paper_observation.nll')}, against {table:.3f}. Told the "
            f"heading too, it reaches {quote(figures, 'taxi.seeds.default.nll')}, against "
            f"{figures['taxi.best_table.nll']:.3f} for the best of all tables",
            figures["taxi.seeds.paper_observation.nll.high"] < table,
            2,
        ),
        Claim(
            "The same with eq. 4's plain classifier, on our policy, against a table that knows the heading",
            "section 2.1",
            "no fit reported",
            f"NLL {quote(figures, 'taxi.plain.nll')}, against {heading_table:.3f}, from one seed",
            figures["taxi.plain.nll"] < heading_table or None,  # one failed run does not settle it
            2,
        ),
        Claim(
            "The same with the paper's layers and learning rate. It states neither widths nor batch size",
            "appendix A.2",
            "no fit reported",
            f"200 epochs are {figures['taxi.paper.million_updates_in_all']:.1f} million updates here, "
            f"{figures['taxi.paper.days_in_all']:.1f} days on one core, and we have not run them. Its layers "
            f"alone, cloned at a higher rate, reach NLL {figures['taxi.paper_layers.nll']:.3f}",
            None,
            2,
            testable=False,
        ),
    ]


def _if_alike(as_printed: bool, with_realness: bool) -> bool | None:
    """Fig. 7b can be read in two ways, and has a verdict only if both give the same."""
    return as_printed if as_printed == with_realness else None


def _about_am(figures: Figures) -> list[Claim]:
    methods = {"spatial": "SpatialAM", "l1": "L1", "l2": "L2"}
    added = "With the realness term added to L1 and L2"
    return [
        Claim(
            "SpatialAM's answer is smooth like a real map, and plain and L2 answers are not (taken as: "
            f"Moran's I above {SMOOTH})",
            "Fig. 4",
            "one picture",
            "Moran's I: "
            + _each(
                figures,
                "taxi.am.{}.morans_i",
                {"real": "real", "spatial": "SpatialAM", "plain": "plain", "l2": "L2"},
            ),
            _above(figures, "taxi.am.spatial.morans_i", SMOOTH)
            and all(figures[f"taxi.am.{name}.morans_i.high"] < SMOOTH for name in ("plain", "l2")),
            3,
        ),
        Claim(
            "The objective rises steadily (taken as: dips of under 1% of the climb)",
            "Fig. 7a",
            "one example",
            f"largest dip {quote(figures, 'taxi.am.largest_dip', '.3%')}",
            figures["taxi.am.largest_dip.high"] < 0.01,
            3,
        ),
        Claim(
            "At a large weight, all three methods are about equally real",
            "Fig. 7b",
            "realness above −0.005",
            f"as printed: {_each(figures, 'taxi.am.{}.realness_at_100', methods, '.4f')}. {added}: "
            + _each(figures, "taxi.am.added.{}.realness_at_100", methods, ".4f"),
            _if_alike(
                all(_above(figures, f"taxi.am.{name}.realness_at_100", -0.005) for name in methods),
                # How hard a norm's weight bites depends on the maps' scale, so one baseline keeps it open.
                any(
                    _above(figures, f"taxi.am.added.{name}.realness_at_100", -0.005) for name in ("l1", "l2")
                ),
            ),
            3,
        ),
        Claim(
            "At equal realness, SpatialAM makes the action likeliest",
            "Fig. 7b",
            "0.41, above both",
            f"as printed: {_each(figures, 'taxi.am.equally_real.{}', methods)}. {added}: "
            + _each(figures, "taxi.am.added.{}.output_at_100", methods, ".3f"),
            _if_alike(
                all(
                    _above(figures, "taxi.am.equally_real.spatial", f"taxi.am.equally_real.{name}")
                    for name in ("l1", "l2")
                ),
                all(_above(figures, f"taxi.am.added.lead_over_{name}", LEAST_LEAD) for name in ("l1", "l2")),
            ),
            3,
        ),
        Claim(
            "The time of day that SpatialAM generates is one at which drivers favour the action",
            "section 6.2.3",
            "one example",
            f"its share of real moves then changes by {quote(figures, 'taxi.am.time.lift', '+.3f')}",
            _sign(figures, "taxi.am.time.lift"),
            3,
        ),
        Claim(
            "SpatialAM beats the best real state",
            "Table 1",
            "by 0.2882",
            f"by {quote(figures, 'taxi.am.gap')}",
            _above(figures, "taxi.am.gap", 0),
            3,
        ),
    ]


def _about_rise(figures: Figures) -> list[Claim]:
    return [
        Claim(
            "Covering the top regions does more harm than covering others",
            "Fig. 8",
            "one example",
            f"a drop larger by {quote(figures, 'taxi.cover.ideal.lead_over_none', '.2f')}",
            _above(figures, "taxi.cover.ideal.lead_over_none", 0),
            4,
        ),
        Claim(
            "The drop is largest with the top region covered in all four channels",
            "Fig. 8",
            "one example",
            f"in {quote(figures, 'taxi.cover.ideal.all_four_wins', '.0%')} of states",
            _above(figures, "taxi.cover.ideal.all_four_wins", 0.5),
            4,
        ),
        Claim(
            "SpatialRISE follows the regions, and RISE does not",
            "Fig. 9",
            "one picture",
            "variance between clusters: "
            + _each(figures, "taxi.samplers.{}.regional", {"spatial": "SpatialRISE", "rise": "RISE"}),
            _above(figures, "taxi.samplers.spatial.regional", "taxi.samplers.rise.regional"),
            4,
        ),
        Claim(
            "PixelRISE is noisier than SpatialRISE",
            "Fig. 9",
            "one picture",
            "correlation between seeds: "
            + _each(figures, "taxi.samplers.{}.repeats", {"pixel": "PixelRISE", "spatial": "SpatialRISE"}),
            _above(figures, "taxi.samplers.spatial.repeats", "taxi.samplers.pixel.repeats"),
            4,
        ),
        Claim(
            "SpatialRISE also ranks the cells within a region, with 3,000 masks",
            "Fig. 9",
            "one picture",
            f"correlation between seeds {quote(figures, 'taxi.samplers.spatial.detail_repeats', '.2f')}",
            _above(figures, "taxi.samplers.spatial.detail_repeats", 0),
            4,
        ),
        Claim(
            "The regions are the city's functional districts",
            "Fig. 9",
            "two named districts",
            "we have no map of such districts",
            None,
            4,
            testable=False,
        ),
        Claim(
            "High importance marks what keeps the output high (taken as: an AUROC of 0.95 on planted models "
            "that rise with their input)",
            "section 5.2",
            "not measured",
            _each(figures, "taxi.planted.{}.rising", SETTINGS),
            figures["taxi.planted.published.rising"] >= 0.95,
            6,
        ),
        Claim(
            "The two explainers reveal what drivers want (taken as: in simulated cities, at most "
            f"{MOST_FALSE:.0%} of the verdicts read from their pictures are false)",
            "section 6.2",
            "not measured",
            f"{quote(figures, 'taxi.verdicts.paper.false', '.1%')} are false, against "
            f"{quote(figures, 'taxi.verdicts.false', '.1%')} by our own procedure",
            figures["taxi.verdicts.paper.false"] <= MOST_FALSE,
            14,
        ),
    ]


def _about_drivers(figures: Figures) -> list[Claim]:
    def finding(channel: str, source: str) -> Claim:
        """The verdict is that of `retest_findings`, as in a report."""
        (statement, sign), name = FINDINGS[channel], f"taxi.finding.{channel}"
        direction = int(figures[f"{name}.direction"]) * sign if figures[f"{name}.settled"] else None
        ours = (
            f"{VERDICTS[direction]}. Over the ways of measuring, the taste for it is "
            f"{figures[f'{name}.far.least']:+.2f} to {figures[f'{name}.far.most']:+.2f} in log odds"
        )
        return Claim(statement, source, "two pictures", ours, None if direction is None else direction > 0, 5)

    return [
        finding("pickups", "Finding 1"),
        finding("jams", "Finding 2"),
        finding("volume", "Finding 2"),
        finding("waiting", "Finding 2"),
        finding("speed", "Finding 3"),
        Claim(
            "The particular places: Longhua Market draws drivers, and Shenzhen North station repels them",
            "Fig. 10",
            "two pictures",
            "the authors link a sample of their data and offer more on request; we have used neither",
            None,
            5,
            testable=False,
        ),
    ]
