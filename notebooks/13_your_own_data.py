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
import xarray as xr
from captum.attr import Occlusion
from matplotlib import cbook
from scipy.ndimage import gaussian_filter
from sklearn.ensemble import RandomForestClassifier
from torch import nn

from xgail_lib import explain, pipeline, taxi, viz
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.claims import quote
from xgail_lib.course.studies.explain import contest, error_bars
from xgail_lib.course.studies.taxi import scale
from xgail_lib.errors import InputError
from xgail_lib.exercises import check
from xgail_lib.taxi.explaining.atlas import busiest_states, make_atlas
from xgail_lib.taxi.learning.fit import lead_over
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
    "**San Francisco, as the report sees it.** It shows where, what and when vacant taxis "
    "decide. Each numbered place then gets its own maps and a sentence.",
    alt="A map of San Francisco shaded by decisions, with six numbered places, beside two bar charts.",
)

# %% [markdown]
# **You will learn** how to get from your own traces to such a report, how the reader deals with files that
# could mean two things, when the report refuses to conclude, and how to turn the explainers on any model.
#
# **You need** chapters 1 to 4 for what the steps do. For your own model, chapters 3 and 4 are enough.
#
# **It takes** about 60 minutes to study, and under a minute to run.
#
# ## One command
#
# ```bash
# xgail run traces/ --out city/
# ```
#
# Then open `city/report.html`. Each row of your files needs a taxi, a time, a latitude, a longitude and a
# flag that says whether there is a passenger. The grid, the time zone and the split of days are worked out
# from the data. The report says where to drive, what the best drivers do differently, and what drivers
# respond to. {doc}`../book/your_data` lists every option, and {doc}`../book/report` every part of the report.

# %% tags=["remove-cell"]
for study in (scale.archive_to_report, scale.fleet_day):
    chapter.stored(study)

# %% [markdown]
# From the Cabspotting archive to the finished report took {glue:text}`taxi.run.seconds:.0f` seconds on two
# cores. If the command is killed, run it again: it carries on, and until it has finished, the folder keeps
# its earlier results.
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
chapter.source(lead_over)

# %% [markdown]
# Let us try to get a conclusion out of a policy that has barely been trained. `pipeline.run` is the command's
# Python form.

# %%
outcome = pipeline.run(tidy, folder / "city", steps=3, device=chapter.device, progress=False)
print("worth explaining:", outcome.fit.is_worth_explaining)
print("files:", *sorted(path.name for path in (folder / "city").iterdir()))
print("places explained:", len(outcome.atlas))

# %% [markdown]
# The report still shows what was read, the maps and the fit, which is what you need to find the trouble, and
# its advice needs no policy. It gives no verdicts and explains no places. The shipped San Francisco policy
# passes the same test, so its report goes on to the busiest places. Here is the one with most to say.

# %% tags=["hide-input"]
spot = max(make_atlas(policy, observe), key=lambda spot: len(spot.sentence.clauses))
chapter.show(
    report_figures.spot(observe, spot),
    "**One of the report's busiest places.** The rows show what the policy sees, the realistic change that "
    "would most favour its direction, and the real cells that it responds to.",
    alt="Three rows of four maps round one driver: real traffic, SpatialAM's change, and SpatialRISE's "
    "importance.",
)
chapter.say(f"> {spot.sentence.text}")

# %% [markdown]
# ## A fleet the size of the paper's
#
# Everything that the learner needs is a count, and the counts of two groups of taxis simply add up. So the
# fixes are dealt by taxi into partitions on disk, and each is counted alone. Time should then grow about in
# proportion to the data, and memory only with the number of states that taxis are seen in.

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
    "**The work grows about as fast as the data, and the memory far more slowly.** Simulated "
    "fleets; the dotted line is in exact proportion to the smallest.",
    alt="Processor time rises almost in proportion to the number of fixes, while memory about doubles.",
)

# %% [markdown]
# Ten times the fixes cost {glue:text}`taxi.growth.cpu_ratio:.1f` times the processor time. A simulated day of
# the paper's fleet, {glue:text}`taxi.fleet_day.fixes:,.0f` fixes, took
# {glue:text}`taxi.fleet_day.cpu_seconds:.0f` processor seconds and {glue:text}`taxi.fleet_day.peak_gb:.1f`
# GB. The fleets in the plot need more memory for fewer fixes: they drive for two weeks, and so are seen in
# more states.
#
# With `--scheduler ADDRESS` a Dask cluster counts the partitions. The counts are whole numbers, so the
# result is the same to the last bit, whichever worker finishes first.
#
# ## A model that has never seen a taxi
#
# The explainers know nothing of taxis. They take any function from maps `(N, C, H, W)` to outputs. Here is a
# small net that forecasts a storm from simulated maps of temperature, in kelvins, and pressure, in
# hectopascals. The rule behind its lessons needs two things at once: warm air over a plain in the south-west,
# and low pressure over hills in the north-east. A lake has no sensors, so its cells are NaN.

# %%
PLAIN, HILLS, LAKE = np.zeros((3, 16, 22), bool)
PLAIN[10:14, 3:8], HILLS[2:6, 13:19], LAKE[9:13, 14:18] = True, True, True
LEVEL, SPREAD = torch.tensor([[285.0, 1013.0], [6.0, 9.0]], dtype=torch.float64)[..., None, None]

rng = np.random.default_rng(0)
noise = rng.normal(size=(3000, 2, 16, 22))
anomalies = torch.tensor(6 * gaussian_filter(noise, 2, mode="wrap", axes=(2, 3)) + 0.3 * noise)
anomalies -= anomalies.mean((2, 3), keepdim=True)
warm, low = anomalies[:, 0, PLAIN].mean(1), -anomalies[:, 1, HILLS].mean(1)
storms = (3 * warm).sigmoid() * (3 * low).sigmoid()
weather = (LEVEL + SPREAD * anomalies).masked_fill(torch.tensor(LAKE), torch.nan)


class Forecaster(nn.Sequential):
    def forward(self, maps):
        return super().forward(((maps - LEVEL) / SPREAD).nan_to_num()).sigmoid()[:, 0]


torch.manual_seed(0)
layers = nn.Conv2d(2, 4, 3, padding=1), nn.Tanh(), nn.Flatten(), nn.Linear(4 * 16 * 22, 8), nn.Tanh()
net = Forecaster(*layers, nn.Linear(8, 1)).double()  # in double precision, every processor learns the same
optimiser = torch.optim.AdamW(net.parameters(), 0.005, weight_decay=0.5)
for batch in torch.arange(100, 3000).repeat(5).split(50):  # the first hundred days are held out
    optimiser.zero_grad()
    nn.functional.binary_cross_entropy(net(weather[batch]), storms[batch]).backward()
    optimiser.step()

stormy = weather[storms[:100].argmax()]
axes = {"field": ["temperature", "pressure"], "lat": 52 - np.arange(16) / 2, "lon": np.arange(22) / 2}
today = xr.DataArray(stormy.numpy(), axes)

# %% [markdown]
# Nothing needs rescaling or filling in. One call gives the map, one draws it, and one says it in words.

# %%
found = explain.spatial_rise(net, today, target=0)
figure = viz.plot_importance(found)
said = explain.describe(
    net, today, subject="The chance of a storm", place={"the plain": PLAIN, "the hills": HILLS}
)
chapter.show(
    figure,
    "**Of all the highs and lows, the net responds to two.** Colour is each cell's effect on the chance of a "
    "storm, lines are today's weather, and the lake is grey.",
    alt="Two weather maps, each with one red patch: in the south-west for temperature, and in the north-east "
    "for pressure.",
)
chapter.say(f"> {said.text}")

# %% [markdown]
# The map only proposes those two regions. Each number in brackets comes from asking the net again with that
# region alone covered, and a region that fails this test is left out of the sentence. SpatialAM asks the
# opposite question: which small change to a typical day would bring a storm?

# %%
typical = today.copy(data=weather.mean(0).numpy())
ideal = explain.spatial_am(net, typical, bounds=([265, 985], [305, 1045]))
chapter.show(
    viz.plot_maximum(ideal),
    "**To make a storm, warm the plain and lower the pressure over the hills.** The changes are in kelvins "
    "and hectopascals.",
    alt="Two maps of change: a red patch in the south-west for temperature, and a blue one in the north-east "
    "for pressure.",
)

# %% [markdown]
# ## Halving what matters
#
# The map above was not made by the random masks of chapter 4. Those spend most of their calls on cells that
# do nothing, and they cover cells with 0, which here would be 0 K. By default, `spatial_rise` covers a cell
# with its channel's mean, which no change of units can alter, and it searches.
#
# Write $v(S)$ for the output when the entries in $S$ are shown and the rest are covered. Suppose that we know
# the effect of showing a region $R$ after $S$. Cut $R$ into halves $A$ and $B$. Then
#
# $$
# \underbrace{v(S \cup R) - v(S)}_{\text{effect of } R} =
# \underbrace{v(S \cup A) - v(S)}_{\text{effect of } A} +
# \underbrace{v(S \cup R) - v(S \cup A)}_{\text{effect of } B} ,
# $$ (own-halving)
#
# so one new call, $v(S \cup A)$, divides the effect between the halves. A half with no effect needs no more
# calls. Start from the whole observation, and always halve the region with the largest effect.


# %%
def halving(model, x, baseline, calls):
    def v(shown):
        mixed = baseline.flatten().index_copy(0, shown, x.flatten()[shown])
        return float(model(mixed.view(1, *x.shape)))

    entries = torch.arange(x.numel())
    regions = [(0, x.numel(), v(entries[:0]), v(entries))]  # start, stop, and the output before and after
    for _ in range(calls - 2):
        divisible = [region for region in regions if region[1] - region[0] > 1]
        start, stop, before, after = largest = max(divisible, key=lambda region: abs(region[3] - region[2]))
        cut = (start + stop) // 2
        between = v(entries[:cut])  # S is all that lies before `start`, and A is the first half
        regions.remove(largest)
        regions += [(start, cut, before, between), (cut, stop, between, after)]
    effects = torch.zeros(x.numel(), dtype=x.dtype)
    for start, stop, before, after in regions:
        effects[start:stop] = (after - before) / (stop - start)
    return effects.view(x.shape)


def toy(maps):
    return 2 * maps[:, 0, 3, 4] - maps[:, 1, 10, 20]


x, zero = anomalies[0], torch.zeros_like(anomalies[0])
by_hand = halving(toy, x, zero, calls=22)
np.testing.assert_allclose(by_hand, explain.spatial_rise(toy, x, 0, baseline=0).signed, atol=1e-9)
print(f"22 calls single out these of {x.numel()} entries:", *by_hand.nonzero().tolist())

# %% [markdown]
# The library adds three things.
#
# - **Better cuts.** It parts the channels, then the cells above the baseline from those below, and then cuts
#   across space. Within a region that it has not cut, it spreads the effect smoothly.
# - **Other orders.** If a storm needs both warmth and low pressure, whichever is shown second gets all the
#   credit. So large effects are measured again in the reverse order, and then in random ones. With calls
#   enough, the mean is the *Owen value*: the Shapley value, with each region's cells kept together.
# - **Curiosity.** Two opposite causes in one region can cancel, so a region with no effect is cut too, in
#   time.
#
# The map always adds up to the output less the output at the baseline. So the default cannot credit a day for
# being warm everywhere: to ask that, pass `baseline=typical`. The paper's method is still one setting away,
# as `explain.spatial_rise(net, today, **explain.AS_PUBLISHED)`.
#
# ## A random forest, beside Captum
#
# Halving needs only the model's answers, so it also works where there is no gradient. Matplotlib ships an
# elevation map of the Jacksboro Fault in Tennessee. We cut it into patches, put a spring at the same spot in
# each, and teach a scikit-learn forest which way the water runs. The true rule compares the ground at four
# spots, three cells north, east, south and west of the spring.

# %%
terrain = cbook.get_sample_data("jacksboro_fault_dem.npz")["elevation"].astype(float)
SPRING, WAYS = np.array([5, 9]), {"north": (-3, 0), "east": (0, 3), "south": (3, 0), "west": (0, -3)}
SPOTS = SPRING + np.array(list(WAYS.values()))


def patches(land, count):
    windows = np.lib.stride_tricks.sliding_window_view(land, (12, 16))
    metres = windows[rng.integers(len(windows), size=count), rng.integers(windows.shape[1], size=count)]
    metres = metres - metres.mean((1, 2), keepdims=True)
    return metres[:, None], metres[:, *SPOTS.T].argmin(1)


(heights, ways), (new_heights, _) = patches(terrain[:250], 2000), patches(terrain[250:], 1)
forest = RandomForestClassifier(20, max_features=40, random_state=0).fit(heights.reshape(2000, -1), ways)


# %%
def drains(maps):
    return forest.predict_proba(maps.reshape(len(maps), -1))


patch = new_heights[0]
way = int(drains(patch[None]).argmax())
spots = {f"the {name} spot": cell for name, cell in zip(WAYS, SPOTS, strict=True)}
said = explain.describe(
    drains, patch, way, names=["ground"], place=spots, subject=f"The vote for {list(WAYS)[way]}"
)
chapter.say(f"> {said.text}")

# %% [markdown]
# We knew the answers here. With your model you will not, so run the check of chapter 6: covering the
# best-ranked cells should hurt the output faster than covering cells picked without the model. We set
# Captum's Occlusion beside ours, with the same baseline and about as many calls.


# %%
def rankings(model, x, target):
    fill = x.nanmean((1, 2), keepdim=True).expand_as(x)
    occlusion = Occlusion(lambda maps: torch.as_tensor(model(maps)).reshape(len(maps), -1))
    slid = occlusion.attribute(
        x.where(~x.isnan(), fill)[None], (1, 3, 3), (1, 3, 3), fill[None], target, None, 50
    )
    return {
        "ours": explain.spatial_rise(model, x, target, n_masks=x.numel() // 8).signed,
        "Captum's Occlusion": slid[0],
        "random": explain.model_free_rankings(x)["random"],
    }


tasks = {"storm net": (net, stormy, 0), "forest": (drains, torch.tensor(patch), way)}
curves = {
    name: {
        method: explain.deletion_insertion(model, x, ranking, target)
        for method, ranking in rankings(model, x, target).items()
    }
    for name, (model, x, target) in tasks.items()
}
shuffled = explain.spatial_rise(explain.randomised(net), stormy, 0).signed
curves["storm net"]["ours, weights shuffled"] = explain.deletion_insertion(net, stormy, shuffled)

# %% tags=["hide-input"]
chapter.show(
    viz.plot_curves(curves["storm net"]),
    "**Both explainers rank the storm net's cells far better than chance.** A map of the same net with its "
    "weights shuffled does not.",
    alt="Deletion curves that fall at once for two explainers, and insertion curves that rise at once, "
    "beside slower curves for a random ranking and a shuffled net.",
)
chapter.table(
    ["Ranking for the forest", "Deletion area", "Insertion area"],
    [[method, *(f"{area:.2f}" for area in each.areas)] for method, each in curves["forest"].items()],
)

# %% [markdown]
# Lower is better for deletion, and higher for insertion. On so small a map, Occlusion does at least as well
# as we do. If your own numbers show no such gap to the random ranking, the map is a picture of the input, not
# of the model.
#
# ## A test that can be failed
#
# One example proves little, and deletion curves hardly tell good methods apart. So we planted causes in
# {glue:text}`explain.cases:.0f` models of simulated weather, on maps of 15 to 48 cells a side. Half are
# formulas, and half are small nets trained on those formulas (median $R^2$
# {glue:text}`explain.net_fit:.2f`). Each reads three regions, which add up, need each other, or stand in for
# each other. Each region has a correlated decoy in its own channel, and nothing in the input marks it.
#
# The score is the *average precision* with which a map ranks a cause's cells, with the right sign, above the
# idle cells of the same channel. Knowing only the channel is therefore worth almost nothing. Every peer uses
# our baseline, and SmoothGrad is multiplied by the distance from it, to give it a sign. Each peer's settings
# were tuned for each budget on {glue:text}`explain.validation.cases:.0f` other cases, with a blur and a
# weighting of its map if those helped. We chose our own constants on the same cases.

# %% tags=["hide-input"]
chapter.stored(contest.tuning)
result = chapter.stored(contest.contest)
chapter.stored(error_bars.coverage)
BLACK_BOX = {
    "ours": "ours",
    "partition": "SHAP's Partition",
    "lime": "Captum's Lime",
    "occlusion": "Captum's Occlusion",
    "kernel_shap": "Captum's KernelShap",
    "rise": "RISE",
}
WHITE_BOX = {"smooth_grad": "SmoothGrad", "integrated_gradients": "Integrated Gradients"}
figure, panels = plt.subplots(1, 2, figsize=(style.PAGE_WIDTH, 3.3), sharey=True)
for panel, column, unit in zip(panels, (1, 2), ("calls of the model", "processor seconds"), strict=True):
    for name, label in BLACK_BOX.items():
        runs = np.array(result.details[name])
        panel.plot(
            runs[:, column],
            runs[:, 0],
            "o-",
            markersize=3,
            linewidth=2.5 if name == "ours" else 1,
            label=label,
        )
    for (name, label), dashes in zip(WHITE_BOX.items(), ("--", ":"), strict=True):
        panel.axhline(
            result.figures[f"explain.score.{name}"], color="k", linestyle=dashes, linewidth=0.8, label=label
        )
    panel.set(xscale="log", xlabel=unit, ylim=(0, 1))
panels[0].set_ylabel("average precision")
figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
chapter.show(
    figure,
    "**Halving finds the causes in fewer calls than any other black-box method.** The level lines are "
    "methods that need the model's gradient.",
    alt="Average precision against calls and against time. Ours ends highest, with SHAP's Partition next.",
)

OTHERS = {
    "published": "SpatialRISE as published, by sign",
    "shuffled": "ours, on a net with shuffled weights",
    "input": "the input's distance from its mean",
    "channel_only": "the right channel, and no more",
}
GROUPS = {"formula": "Formulas", "net": "Nets", "both": "Need each other", "either": "Stand in"}
rows = []
for name, label in (BLACK_BOX | WHITE_BOX | OTHERS).items():
    parts = [result.figures.get(f"explain.score.{name}.{group}") for group in GROUPS]
    rows.append(
        [
            label,
            quote(result.figures, f"explain.score.{name}", ".2f"),
            *("" if part is None else f"{part:.2f}" for part in parts),
        ]
    )
chapter.table(["At 1,000 calls", "All cases (95% interval)", *GROUPS.values()], rows)

# %% [markdown]
# To reach a score of 0.8, the best black-box peer needs {glue:text}`explain.calls_saved:.1f` times our calls
# ({glue:text}`explain.calls_saved.low:.1f` to {glue:text}`explain.calls_saved.high:.1f`), and
# {glue:text}`explain.time_saved:.1f` times our time ({glue:text}`explain.time_saved.low:.1f` to
# {glue:text}`explain.time_saved.high:.1f`). The gap depends on how good a map you want. For a score of 0.7 it
# is {glue:text}`explain.calls_saved.at_70:.1f` times in calls and only
# {glue:text}`explain.time_saved.at_70:.1f` in time, as our own bookkeeping costs about as much as these tiny
# models do. For 0.85 it is {glue:text}`explain.calls_saved.at_85:.1f` and
# {glue:text}`explain.time_saved.at_85:.1f`. At the default budget we are level with the better gradient
# method: our score less its score is {glue:text}`explain.lead_over_white_box:.3f`
# ({glue:text}`explain.lead_over_white_box.low:.3f` to {glue:text}`explain.lead_over_white_box.high:.3f`).
# Where a gradient is to be had, SmoothGrad is as good a choice.
#
# We also worked out single cells' Owen values from the definition, to test `stderr`. At the default budget,
# 1.96 standard errors held the truth for {glue:text}`explain.coverage.calls_1000.causes:.0%` of the cells in
# causes, and for {glue:text}`explain.coverage.calls_1000.anywhere:.0%` of cells anywhere in a net's input. At
# 100 calls the shares were {glue:text}`explain.coverage.calls_100.causes:.0%` and
# {glue:text}`explain.coverage.calls_100.anywhere:.0%`. The bars are wide: for a cell in a cause, the median
# standard error is {glue:text}`explain.stderr_share.calls_1000:.0%` of its value. Trust regions more than
# cells.
#
# These causes are compact and few, which is what halving is made for. A model that draws on the whole map
# gives it nothing to skip, and a deep net for photographs answers erratically to small patches.
# {doc}`../book/explain_reference` has a trial on one, where we do not lead.

# %% [markdown]
# ## Where we depart from the paper
#
# - **The paper fixes its grid by hand, for one city.** We choose bounds and a cell size from the data, and
#   places are optional.
# - **The paper explains its policy without first comparing it with a baseline.** Our report refuses to
#   explain one that does not beat action frequencies.
# - **The paper covers cells with 0, under random masks.** For a model of your own, our default covers with
#   each channel's mean, and halves the regions that matter.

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
    importance = explain.spatial_rise(model, patch, output).signed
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
