"""The claims of the xGAIL paper, each beside what we measured in San Francisco."""

from collections.abc import Mapping

from xgail_lib.course.claims import Claim, quote
from xgail_lib.course.studies.taxi.runs import SEEDS

Figures = Mapping[str, float]
SMOOTH = 0.3  # the least Moran's I that we call smooth: half that of real maps
SETTINGS = {
    "published": "as printed",
    "released": "with the released code's changes",
    "recommended": "with ours",
}
EXPLAINERS = {"spatial_am": "SpatialAM", "published": "SpatialRISE"}


def claims(figures: Figures) -> list[Claim]:
    """Verdicts follow from the recorded figures."""
    return [*_about_learning(figures), *_about_am(figures), *_about_rise(figures), *_about_drivers(figures)]


def _above(figures: Figures, name: str, rival: str | float) -> bool:
    """Is the whole of one 95% interval above a number, or above another interval?"""
    return figures[f"{name}.low"] > (figures[f"{rival}.high"] if isinstance(rival, str) else rival)


def _each(figures: Figures, pattern: str, labels: Mapping[str, str], style: str = ".2f") -> str:
    return "; ".join(f"{label} {quote(figures, pattern.format(key), style)}" for key, label in labels.items())


def _about_learning(figures: Figures) -> list[Claim]:
    table = figures["taxi.cell_table.nll"]
    return [
        Claim(
            "GAIL recovers the drivers' strategy (taken as: it beats a count table by cell on test days), "
            "given our classifier, which is told the policy",
            "section 5",
            "no fit reported",
            f"NLL {quote(figures, 'taxi.seeds.default.nll', '.4f')}, against {table:.4f}",
            figures["taxi.seeds.default.nll.high"] < table,
            2,
        ),
        Claim(
            "The same with eq. 4's plain classifier",
            "section 2.1",
            "no fit reported",
            f"NLL {quote(figures, 'taxi.plain.nll')}, from one seed",
            figures["taxi.plain.nll"] < table,
            2,
        ),
        Claim(
            "The same with the paper's layers and learning rate. It states neither widths nor batch size",
            "appendix A.2",
            "no fit reported",
            f"NLL {quote(figures, 'taxi.paper.nll')} on our reading of them, from one seed",
            None,
            2,
            testable=False,
        ),
    ]


def _about_am(figures: Figures) -> list[Claim]:
    methods = {"spatial": "SpatialAM", "l1": "L1", "l2": "L2"}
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
            _each(figures, "taxi.am.{}.realness_at_100", methods, ".4f") + ". L1 and L2 both empty the maps",
            all(_above(figures, f"taxi.am.{name}.realness_at_100", -0.005) for name in methods),
            3,
        ),
        Claim(
            "At equal realness, SpatialAM makes the action likeliest",
            "Fig. 7b",
            "0.41, above both",
            _each(figures, "taxi.am.equally_real.{}", methods),
            all(
                _above(figures, "taxi.am.equally_real.spatial", f"taxi.am.equally_real.{name}")
                for name in ("l1", "l2")
            ),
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
            "The two explainers reveal what drivers like (taken as: in every simulated city, when "
            "averaged over 100 states and read by sign)",
            "section 6.2",
            "not measured",
            "cities recovered: " + _each(figures, "taxi.simulated.{}.seeds_recovered", EXPLAINERS, ".0f"),
            all(figures[f"taxi.simulated.{name}.seeds_recovered"] == len(SEEDS) for name in EXPLAINERS),
            6,
        ),
    ]


def _about_drivers(figures: Figures) -> list[Claim]:
    views = {"with_context": "told place and time,", "maps_only": "from traffic alone,"}

    def finding(statement: str, source: str, channel: str, sign: int) -> Claim:
        """No verdict unless policies with and without channel 0 both pull clearly, and the same way."""
        ends = {
            figures[f"taxi.pull.{view}.{channel}.{end}"] * sign > 0
            for view in views
            for end in ("low", "high")
        }
        ours = "pull in points: " + _each(figures, f"taxi.pull.{{}}.{channel}", views, "+.3f")
        return Claim(statement, source, "two pictures", ours, ends.pop() if len(ends) == 1 else None, 5)

    return [
        finding("Drivers go toward pickups", "Finding 1", "pickups", 1),
        finding("Drivers avoid high volume", "Finding 2", "volume", -1),
        finding("Drivers avoid long waits", "Finding 2", "waiting", -1),
        finding("Drivers avoid high speed", "Finding 3", "speed", -1),
        Claim(
            "The particular places: Longhua Market draws drivers, and Shenzhen North station repels them",
            "Fig. 10",
            "two pictures",
            "that fleet is not public",
            None,
            5,
            testable=False,
        ),
    ]
