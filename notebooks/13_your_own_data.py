# %% [markdown]
# # Your own data and model
#
# You have a folder of GPS files from another city, or a net that has nothing to do with taxis. How much of
# this book can you use, and how will you know when not to trust it?

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
import tempfile
import textwrap
from datetime import UTC, datetime
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib import cbook
from scipy.ndimage import gaussian_filter
from torch import nn

from xgail_lib import explain, pipeline, taxi
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.studies.taxi import scale
from xgail_lib.errors import InputError
from xgail_lib.exercises import check
from xgail_lib.taxi.explaining.atlas import busiest_states, make_atlas
from xgail_lib.taxi.learning.fit import lead_over_frequencies
from xgail_lib.viz import report_figures, style

chapter = Chapter(profile, device, budget)
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)

city = taxi.load_city()
observe = taxi.Observer(city, chapter.device)
policy = taxi.load_strategy(city=city, device=chapter.device).policy
busiest = [state for state, _ in busiest_states(city)]
chapter.show(
    report_figures.overview(city, busiest),
    "**A report's first picture, here for San Francisco.** It shows where, what and when vacant taxis "
    "decide. Each numbered place then gets its own maps and a sentence.",
    alt="A map of San Francisco shaded by decisions, with six numbered places, beside two bar charts.",
)

# %% [markdown]
# **You will learn** how to get from your own traces to such a report, how the reader deals with files that
# could mean two things, when the report refuses to conclude, and how to turn the explainers on any model.
#
# **You need** chapters 1 to 4 for what the steps do. For your own model, chapters 3 and 4 are enough.
#
# **It takes** about 40 minutes to study, and under a minute to run.
#
# ## One command
#
# ```bash
# xgail run traces/ --out city/
# ```
#
# Then open `city/report.html`. Each row of your files needs a taxi, a time, a latitude, a longitude and a
# flag that says whether there is a passenger. The grid, the time zone and the split of days are worked out
# from the data. {doc}`../book/your_data` lists every option.

# %% tags=["remove-cell"]
for study in (scale.archive_to_report, scale.fleet_day):
    chapter.stored(study)

# %% [markdown]
# From the Cabspotting archive to the finished report took {glue:text}`taxi.run.seconds:.0f` seconds on two
# cores, most of it training. If the command is killed, run it again: it carries on, and until it has
# finished, the folder keeps its earlier results.
#
# ## The same fixes, saved two ways
#
# Most wrong results in this field are made before any learning starts: a day read as a month, a flag upside
# down. So we begin with a case whose answer we know. Here is one day of a small simulated fleet, as tidy CSV.

# %%
[tidy] = taxi.SimulatedCity(taxis=20, days=1).write(folder / "tidy").iterdir()
lines = tidy.read_text().splitlines()
print(*lines[:3], sep="\n")

# %% [markdown]
# And here are the same fixes as a spreadsheet in Germany might save them: a title, other column names,
# semicolons, decimal commas, local dates and words for the flag, with the rows in any order and a total at
# the end.


# %% tags=["hide-input"]
def respelt(line):
    number, time, lat, lon, occupied = line.split(",")
    clock = datetime.fromtimestamp(int(time), UTC).strftime("%d.%m.%Y %H:%M:%S")
    place = f"{lon};{lat}".replace(".", ",")
    return f"{clock};{number};{place};{('frei', 'besetzt')[int(occupied)]}"


rows = np.random.default_rng(0).permutation([respelt(line) for line in lines[1:]])
text = "\r\n".join(["Export für Januar", "", "Zeit;Wagen;Lon;Lat;Status", *rows, "Summe;20;;;", ""])
messy = folder / "export.csv"
messy.write_bytes(text.encode("cp1252"))
print(*text.splitlines()[:5], sep="\n")

# %% [markdown]
# The reader settles the separator, the decimal mark and the title from the file itself. It will not guess at
# the rest. Each message names what is missing, and the option that supplies it.

# %%
answers = {}
for answer in ({"columns": {"id": "Wagen", "time": "Zeit"}}, {"vacant": "frei"}):
    try:
        taxi.prepare_city(messy, options=taxi.ReadOptions(**answers))
    except InputError as error:
        print(
            textwrap.fill(str(error).replace(messy.as_posix(), messy.name), 90, break_on_hyphens=False), "\n"
        )
    answers |= answer

# %% [markdown]
# It did not ask whether the day comes first, because on the first of January both readings agree. With the
# two answers, we should get the tidy file's city, count for count.

# %%
from_messy = taxi.prepare_city(messy, options=taxi.ReadOptions(**answers))
print("same statistics:", from_messy.fingerprint() == taxi.prepare_city(tidy).fingerprint())
print({name: from_messy.summary[name] for name in ("rows_read", "rows_kept", "dropped")})

# %% [markdown]
# The one dropped row is the total. Rows read always equal rows kept plus rows dropped, so look at that line
# before anything else. A pandas or Polars frame can stand wherever a path does.
#
# ## When the report says nothing
#
# An explainer will draw a confident map of any net, even one that has learned nothing. So before it explains,
# the report compares the policy $\pi$ with plain action frequencies $f$ on the $N$ held-out decisions:
#
# $$
# L = \frac{1}{N} \sum_{i=1}^{N} \log \frac{\pi(a_i \mid s_i)}{f(a_i)} .
# $$ (own-lead)
#
# The whole 95% interval of this *lead* must lie above zero, over all ten actions and again over the eight
# directions alone. Decisions in one cell are much alike, so the interval counts cells, not decisions.

# %% tags=["hide-input"]
chapter.source(lead_over_frequencies)

# %% [markdown]
# Let us try to get a conclusion out of a policy that has barely been trained. `pipeline.run` is the command's
# Python form.

# %%
outcome = pipeline.run(tidy, folder / "city", steps=3, device=chapter.device, progress=False)
print(outcome.headline().splitlines()[0])
print("files:", *sorted(path.name for path in (folder / "city").iterdir()))
print("places explained:", len(outcome.atlas))

# %% [markdown]
# The report still shows what was read, the maps and the fit, which is what you need to find the trouble. It
# has no atlas and no findings. The shipped San Francisco policy passes the same test, so its report goes on
# to the busiest places. Here is the one with most to say.

# %% tags=["hide-input"]
spot = max(make_atlas(policy, observe), key=lambda spot: len(spot.sentence.clauses))
chapter.show(
    report_figures.spot(observe, spot),
    f"**“{spot.sentence.text}”** An entry of the atlas: what the policy sees, the realistic change that "
    "would most favour that direction, and the real cells that it responds to.",
    alt="Three rows of four maps round one driver: real traffic, SpatialAM's change, and SpatialRISE's "
    "importance.",
)

# %% [markdown]
# ## A fleet the size of the paper's
#
# Everything that the learner needs is a count, and the counts of two groups of taxis simply add up. So the
# fixes are dealt by taxi into partitions on disk, and each is counted alone. Time should then grow in
# proportion to the data, and memory hardly at all.

# %% tags=["hide-input"]
grown = chapter.stored(scale.growth).figures
millions, seconds, memory = (
    np.array([grown[f"taxi.growth.x{multiple}.{name}"] for multiple in scale.MULTIPLES])
    for name in ("fixes", "cpu_seconds", "peak_gb")
)
millions = millions / 1e6
figure, (left, right) = plt.subplots(1, 2, figsize=(style.PAGE_WIDTH, 2.4), sharex=True)
left.plot([0, millions[-1]], [0, seconds[0] / millions[0] * millions[-1]], ":", color=style.GREY)
left.plot(millions, seconds, "o-")
right.plot(millions, memory, "o-")
left.set(xlabel="millions of fixes", ylabel="processor seconds", xlim=0, ylim=0)
right.set(xlabel="millions of fixes", ylabel="peak memory (GB)", ylim=(0, 1.5 * memory.max()))
chapter.show(
    figure,
    "**Preparing ten times Cabspotting takes about ten times the work, in little memory.** Simulated "
    "fleets; the dotted line is in exact proportion to the smallest.",
    alt="Processor time rises along a straight line with the number of fixes, while memory stays low.",
)

# %% [markdown]
# Ten times the fixes cost {glue:text}`taxi.growth.cpu_ratio:.1f` times the processor time. A simulated day of
# the paper's fleet, {glue:text}`taxi.fleet_day.fixes:,.0f` fixes, took
# {glue:text}`taxi.fleet_day.cpu_seconds:.0f` processor seconds and {glue:text}`taxi.fleet_day.peak_gb:.1f`
# GB. The fleets in the plot need more memory for fewer fixes: they drive for two weeks, and make twice the
# decisions for each fix.
#
# With `--scheduler ADDRESS` a Dask cluster counts the partitions. The counts are whole numbers, so the
# result is the same to the last bit, whichever worker finishes first.
#
# ## A model that has never seen a taxi
#
# The explainers know nothing of taxis. They take any function from maps `(N, C, H, W)` to outputs `(N,
# outputs)`. So let us leave the city for the hills.
#
# Matplotlib ships an elevation map of the Jacksboro Fault in Tennessee. We cut it into patches of 20 by 28
# cells, and put a spring at the same spot in each. The task is to say which way its water runs: north, east,
# south or west. The true rule compares the ground at four spots round the spring. The model also gets a
# second channel, a simulated forest, which has nothing to do with the answer.

# %%
terrain = cbook.get_sample_data("jacksboro_fault_dem.npz")["elevation"].astype(float)
SPRING, WAYS = np.array([7, 18]), ("north", "east", "south", "west")
SPOTS = SPRING + 3 * np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])


def patches(land, count, rng):
    windows = np.lib.stride_tricks.sliding_window_view(land, (20, 28))
    height = windows[rng.integers(len(windows), size=count), rng.integers(windows.shape[1], size=count)]
    height = (0.5 + (height - height.mean((1, 2), keepdims=True)) / 500).clip(0, 1)
    forest = (0.5 + gaussian_filter(rng.normal(size=height.shape), 2, axes=(1, 2))).clip(0, 1)
    return torch.tensor(np.stack([height, forest], 1)), torch.tensor(height[:, *SPOTS.T].argmin(1))


rng = np.random.default_rng(0)
(x, y), (x_test, y_test) = patches(terrain[:250], 6400, rng), patches(terrain[250:], 500, rng)

torch.manual_seed(0)
layers = nn.Conv2d(2, 8, 4, stride=2), nn.Tanh(), nn.Flatten(), nn.Linear(8 * 9 * 13, 4)
net = nn.Sequential(*layers).double()  # in double precision, every processor learns the same net
optimiser = torch.optim.AdamW(net.parameters(), 0.01, weight_decay=0.3)
for batch in torch.arange(len(x)).repeat(4).split(64):
    optimiser.zero_grad()
    nn.functional.cross_entropy(net(4 * x[batch] - 2), y[batch]).backward()
    optimiser.step()


def model(maps):
    return net(4 * maps.double() - 2).softmax(1)


print(f"right on {(model(x_test).argmax(1) == y_test).double().mean():.0%} of patches from unseen land")

# %% [markdown]
# Two calls explain it. SpatialAM wants a typical input in $[0, 1]$ to stay close to. SpatialRISE wants one
# real input, and a value that means "nothing here": zero would be a pit, so we cover with the mean.

# %%
patch = x_test[0]
way = int(model(patch[None]).argmax())
ideal = explain.spatial_am(model, x.mean(0), way)
rise = explain.spatial_rise(model, patch, baseline="mean", max_size=4)

# %% tags=["hide-input"]
change, importance = ideal.observation - x.mean(0).numpy(), rise.signed[way]
columns = {
    "One patch": patch.numpy() - 0.5,
    "SpatialAM: change": change,
    "SpatialRISE: importance": importance,
}
figure, grid = plt.subplots(2, 3, figsize=(style.PAGE_WIDTH, 4.1))
for panels, (title, values) in zip(grid.T, columns.items(), strict=True):
    limit, colours = np.abs(values).max(), "BrBG_r" if title == "One patch" else style.SIGNED
    for axes, layer in zip(panels, values, strict=True):
        image = axes.imshow(layer, cmap=colours, vmin=-limit, vmax=limit)
        axes.plot(*SPRING[::-1], "k*", *SPOTS.T[::-1], "ko", markerfacecolor="none")
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
    panels[0].set_title(title)
    unit = f"effect on the chance of {WAYS[way]}" if values is importance else "from the mean (1 = 500 m)"
    figure.colorbar(image, ax=panels, location="bottom", label=unit, shrink=0.9, ticks=plt.MaxNLocator(4))
grid[0, 0].set_ylabel("elevation")
grid[1, 0].set_ylabel("forest (simulated)")
chapter.show(
    figure,
    "**Both explainers find the rule.** The star is the spring, and the rings are the spots that "
    f"decide. To send the water {WAYS[way]}, SpatialAM digs on that side. Neither explainer makes much "
    "of the forest.",
    alt="Elevation and forest maps, beside explanations that are strong near four marked spots and faint "
    "elsewhere.",
)

# %% [markdown]
# We knew the answer here. With your model you will not, so run the two checks of chapter 6. Covering the
# best-ranked cells should hurt the output faster than covering cells picked without the model. And the map
# should change when the weights are shuffled.

# %%
shuffled = explain.randomised(net)
rankings = {
    "SpatialRISE": importance,
    "shuffled weights": explain.spatial_rise(
        lambda maps: shuffled(4 * maps.double() - 2).softmax(1), patch, baseline="mean", max_size=4
    ).signed[way],
    **explain.model_free_rankings(patch),
}
for name, ranking in rankings.items():
    curves = explain.deletion_insertion(model, patch, ranking, way, baseline="mean")
    print(f"{name:>16}: area under the deletion curve {curves.areas[0]:.2f}")

# %% [markdown]
# Lower is better. If your own numbers do not show such a gap, the map is a picture of the input, not of the
# model.

# %% [markdown]
# ## Where we depart from the paper
#
# - **The paper fixes its grid by hand, for one city.** We choose bounds and a cell size from the data, and
#   places are optional.
# - **The paper explains its policy without first comparing it with a baseline.** Our report refuses to
#   explain one that does not beat action frequencies.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: what may be added up
# :label: own-additive
#
# Two partitions saw $n_1$ and $n_2$ steps in a cell, at mean speeds $v_1$ and $v_2$. What must each hand back
# so that the cell's mean speed is exact? Why are partitions cut by taxi, and not by hour?
# ```
#
# ```{solution-start} own-additive
# :class: dropdown
# ```
#
# The mean is $(n_1 v_1 + n_2 v_2) / (n_1 + n_2)$, so each returns a sum and a count, and we divide once at
# the end. The mean of the two means is wrong unless $n_1 = n_2$. Summing whole metres also makes the order
# irrelevant, which is not so for floating point. A decision joins two fixes of one taxi, so a cut between
# hours would lose every step and every search that crosses it. A cut between taxis loses nothing.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: catch a cheat
# :label: own-cheat
#
# A careless export stamps each patch's label into one cell, and a model learns to read the stamp. Write
# `culprit(model, patch, output)`, which finds the entry whose value does most to raise that output. The check
# hides such a stamp beside a brighter cell that does nothing.
# ```
#
# ```{solution-start} own-cheat
# :class: dropdown
# ```


# %% tags=["solution"]
def culprit(model, patch, output):
    """The (channel, row, column) in `patch` (C, H, W), for a model that maps N patches to (N, outputs)."""
    importance = explain.spatial_rise(model, patch, baseline="mean", max_size=1).signed[output]
    return np.unravel_index(importance.argmax(), importance.shape)


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
check(culprit)

# %% [markdown]
# ```{exercise} Interpret: one day of data
# :label: own-one-day
#
# You run the command on one Tuesday. The report says that the policy beats action frequencies, and that
# "drivers avoid fast traffic" holds. What may you write in your paper?
# ```
#
# ```{solution-start} own-one-day
# :class: dropdown
# ```
#
# With one day, the held-out decisions are other half hours of that same Tuesday, with the same drivers and
# the same weather. So the fit says nothing about Wednesday, let alone a weekend. The finding is that two nets
# trained on that day turn away from cells where the speed map is raised. Fast cells may simply be motorways,
# where nobody can hail a taxi. Write that, and get more days.
#
# ```{solution-end}
# ```

# %% tags=["remove-cell"]
scratch.cleanup()
