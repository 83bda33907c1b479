"""One look for every figure, safe for colour-blind readers."""

from io import BytesIO

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure
from PIL import Image

# Okabe and Ito's palette.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, YELLOW, GREY = "#CC79A7", "#56B4E9", "#F0E442", "#6b6b6b"
AMOUNT, SIGNED, IMPORTANCE = "YlOrBr", "RdBu_r", "Blues"
PAGE_WIDTH = 8.0  # inches


def use_style() -> None:
    """Make the book's look matplotlib's default."""
    mpl.rcParams.update(
        {
            "axes.prop_cycle": cycler(color=[BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, GREY, "k"]),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": 10,
            "figure.constrained_layout.use": True,
            "figure.figsize": (PAGE_WIDTH, 3.2),
            "font.size": 9,
            "legend.frameon": False,
        }
    )


def to_png(figure: Figure, dpi: int = 130) -> bytes:
    """A 256-colour PNG, about a third the size of a true-colour one."""
    full, small = BytesIO(), BytesIO()
    figure.savefig(full, format="png", dpi=dpi, facecolor="white", pil_kwargs={"compress_level": 0})
    Image.open(full).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(small, "png")
    return small.getvalue()
