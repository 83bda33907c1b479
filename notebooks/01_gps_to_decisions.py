# %% [markdown]
# # From GPS to decisions
#
# A taxi has just dropped off a passenger. Which way does it go to find the next? Eleven million GPS fixes
# from San Francisco hold millions of answers, once we learn to read them as decisions.

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np

from xgail_lib import taxi
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.studies.taxi import learning
from xgail_lib.exercises import check
from xgail_lib.taxi.preparing import episodes, fixes
from xgail_lib.taxi.world import grid
from xgail_lib.viz import maps, style

chapter = Chapter(profile, device, budget)
if chapter.full:
    chapter.say(learning.rebuild_city())
city = taxi.load_city()
chapter.recompute(learning.statistics)

by_cell = city.by_cell()
moves = by_cell[:, :8].sum(1)
down, across = (by_cell @ grid.STEPS / np.maximum(moves, 1)[:, None])[moves > 200].T
lat, lon = city.grid.centre(np.flatnonzero(moves > 200))

figure, (whole, centre) = plt.subplots(1, 2, figsize=(8, 5), width_ratios=(1, 1.55))
maps.draw_city(whole, city)
maps.draw_city(centre, city, box=(-122.465, -122.38, 37.74, 37.812), names=12)
centre.images[0].set_alpha(0.35)
centre.quiver(lon, lat, across, -down, color=style.VERMILION, pivot="middle", scale=14, width=0.005)
chapter.show(
    figure,
    "**Vacant taxis drain toward downtown.** The streets are drawn by the fixes themselves. On the "
    "right, each arrow is the mean move of the vacant taxis that leave one cell.",
    alt="A street map of San Francisco, and a close-up with arrows that point inward from all sides.",
)

# %% [markdown]
# **You will learn** how raw fixes become states and actions, what the paper's driver "sees", and how to
# check that none of this invents behaviour.
#
# **You need** NumPy, and nothing from other chapters.
#
# **It takes** about 30 minutes to study, and under a minute to run.
#
# ## The plan
#
# xGAIL (Pan and others, 2020) explains human decisions in three stages. This chapter turns traces into
# decisions. {doc}`02_learning_the_strategy` trains a network to decide as the drivers do.
# {doc}`03_spatial_am` and {doc}`04_spatial_rise` then question the network, which unlike a driver can be
# asked "what if?" a million times. {doc}`05_retesting_the_findings` and {doc}`06_ground_truth` ask whether
# to believe its answers.
#
# The authors released code, link a sample of their Shenzhen data, and offer more on request. We use neither.
# **Our city is a different one.** We use Cabspotting: {glue:text}`taxi.city.taxis` San Francisco cabs,
# followed for 25 days of May and June 2008. A *fix* says where a cab was, when, and whether it had a
# passenger. The book ships counts summed over cabs and days, and no trace; see {doc}`../book/data`.
#
# ## States and actions
#
# We cut the map into cells of 0.005°, about 440 by 560 metres, and the day into five-minute slots. A
# **state** is a cell, a slot and a class of day:
#
# $$
# s = (\text{cell},\ \text{slot},\ \text{weekday or weekend}).
# $$ (taxi-state)
#
# Once a minute, a vacant taxi takes one of ten **actions**. It moves toward one of eight compass points (0
# is north, and they count clockwise), or stays in its cell (8), or picks somebody up (9), which ends the
# *episode*. A move of $\Delta r$ rows southward and $\Delta c$ columns eastward is the action
#
# $$
# a = \operatorname{round}\!\left(\frac{\operatorname{atan2}(\Delta c,\, -\Delta r)}{45^\circ}\right) \bmod
# 8.
# $$ (taxi-action)

# %% tags=["hide-input"]
chapter.source(grid.action_of)

# %% [markdown]
# ## One made-up taxi
#
# Real receivers report at uneven times, and sometimes lie. Here is a drive whose decisions we know. The
# taxi goes east for two minutes, north for one, waits for one, and is hailed. We spoil its log with a fix
# 30 km off and a repeated row.

# %%
town = grid.Grid(west=0.0, south=0.0, cell_size=0.005, rows=100, columns=100)


def log_of_drive():
    time = np.arange(0, 421, 30)
    lon = np.interp(time, [0, 120], [0.0025, 0.0125])
    lat = np.interp(time, [120, 180], [0.0025, 0.0075])
    return fixes.Fixes(np.zeros_like(time), time, lat, lon, time > 240)


def decisions_in(log):
    trace = fixes.clean(log, town)
    ticks = episodes.resample(trace, step=60)
    cell = town.cell_of(ticks.lat, ticks.lon)
    at_work = episodes.working(ticks, cell, depots=np.zeros(town.cells, bool))
    return [taxi.ACTIONS[a] for a in episodes.decide(ticks, cell, at_work, town).action], trace.dropped


log = log_of_drive()
log.lon[3] += 0.27
print(*decisions_in(log.take(np.r_[0, 0:15])), sep="\n")

# %% [markdown]
# Both bad rows are counted, and the good fixes on either side of the spike survive. `resample` asks where
# the taxi was on each full minute, so a receiver that reports often does not make more decisions.
#
# ## The real fleet
#
# The same steps, run by `xgail prepare` on the whole archive:

# %% tags=["hide-input"]
summary = city.summary
rows = [("read", summary["rows_read"])]
rows += [(f"dropped: {why}", count) for why, count in summary["dropped"].items()]
rows += [("kept", summary["rows_kept"])]
chapter.table(("Fixes", "Rows"), [(name, f"{count:,}") for name, count in rows])

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 2.6), width_ratios=(1.3, 1))
maps.draw_actions(left, {"all": np.divide(summary["action_counts"], summary["decisions"])})
lengths = city.lengths.sum(0)
right.bar(range(1, 41), 100 * lengths[1:41] / lengths.sum())
right.set(xlabel="minutes in an episode", ylabel="share of episodes (%)")
chapter.show(
    figure,
    "**Nearly half of all decisions are to stay, and most searches are short.** Moves favour the four main "
    "compass points, since a short drive crosses a cell's side more often than its corner.",
    alt="Bars for ten actions with stay far the tallest, and a histogram of episode lengths that falls away.",
)

# %% [markdown]
# The fixes hold {glue:text}`taxi.city.pickups:,` pickups and {glue:text}`taxi.city.decisions:,` decisions,
# in {glue:text}`taxi.city.reachable_cells` cells that taxis reach. A vacant taxi is not always looking for
# a fare, so we leave out the cab company's depot, and any spell of 20 minutes or more in one cell.
#
# Whole days go to training, validation and test, about three to one to one. Minutes of the same day are too
# alike to test on one another. The {glue:text}`taxi.city.training_decisions:,` training decisions collapse
# to ten counts in each of {glue:text}`taxi.city.training_states:,` states, and those counts are all that
# learning needs.
#
# ## What a driver sees
#
# The paper describes a state by the traffic round it. We make four maps for each slot, from training days
# only, smoothed over about half an hour either way:
#
# | Channel | Name | Meaning |
# |---|---|---|
# | 1 | pickups | fares that begin in the cell, an hour |
# | 2 | volume | taxis that pass through it, an hour |
# | 3 | speed | their speed while they move |
# | 4 | waiting | time spent at under 3 km/h, for each taxi that passes |
#
# The **observation** $O_s$ is the 15 × 15 window of each map with the driver in the middle, scaled into
# $[0, 1]$ (by a logarithm, except for speed). Channel 0 is no map. It lists the position, the time, and the
# distances to 23 named places, and no explainer ever changes it.

# %%
city = taxi.load_city()  # the shipped San Francisco
observe = taxi.Observer(city)
state = city.state_at("Civic Center", "18:50")
print(observe(state).shape)

# %% tags=["hide-input"]
figure, panels = maps.channel_grid(["08:00", "18:50", "03:00"], extra=0.7)
for row, time in zip(panels, ("08:00", "18:50", "03:00"), strict=True):
    then = city.state_at("Civic Center", time)
    maps.draw_traffic(row, observe, then, observe(then), bars=time == "03:00", names=4 * (time == "08:00"))
chapter.show(
    figure,
    "**The view from Civic Center at three times of a weekday.** The square is the driver's cell, and "
    "grey is out of reach. The hour changes the maps far less than the place does.",
    alt="Three rows of four small maps. Pickups and volume peak downtown, and speed along the freeways.",
)

# %% [markdown]
# ## Try to prove it wrong
#
# **Does the receiver's rate shape the decisions?** Here is a made-up six-hour cruise, with turns at random
# moments. We log it at several rates, and count the decisions that differ from those of a log with a fix
# every second.

# %%
rng = np.random.default_rng(0)
heading = np.repeat(rng.integers(4, size=400), rng.integers(20, 160, 400)) * np.pi / 2
north, east = (0.25 + np.cumsum(4e-5 * part(heading)) for part in (np.cos, np.sin))


def cruise(every):
    time = np.arange(0, 6 * 3600, every)
    return np.array(decisions_in(fixes.Fixes(0 * time, time, north[time], east[time], time < 0))[0][:350])


for every in (7, 17, 47, 90, 240):
    print(f"a fix every {every:>3} s: {np.mean(cruise(every) != cruise(1)):.0%} differ")

# %% [markdown]
# Fast feeds agree. A slow one cuts corners, and at four minutes a fix nearly half of the decisions are
# guesses. Cabspotting reports about once a minute, so expect some noise in our labels.
#
# **Are the four channels four different things?** We correlate them over the reachable cells, and ask how
# much of each one's variation is between cells rather than between times.

# %% tags=["hide-input"]
values = observe.maps[..., city.reachable]  # (moments, channels, cells)
correlation = np.corrcoef(values.transpose(1, 0, 2).reshape(4, -1))
between_cells = values.mean(0).var(1) / values.var((0, 2), dtype=float)
chapter.table(
    ("Correlation with", *taxi.TRAFFIC, "Variance between cells"),
    [
        (name, *(f"{r:.2f}" for r in row), f"{share:.0%}")
        for name, row, share in zip(taxi.TRAFFIC, correlation, between_cells, strict=True)
    ],
)

# %% [markdown]
# Not quite. Pickups and volume rise together, so a network may lean on either to do the other's job. And
# most of each map is fixed geography, so a window is also a fingerprint of its place. A network could
# predict well by recognising where it is, and never read the traffic as traffic.
# {doc}`05_retesting_the_findings` tests for just that.

# %% [markdown]
# ## Where we depart from the paper
#
# - **The city is San Francisco in 2008, not Shenzhen in 2016**, and the expert is the whole fleet unless
#   you choose drivers.
# - **Cells are 0.005°, not 0.01°.** At the paper's size, one window would cover most of this city.
# - **Days are weekdays or weekends.** Three weeks are too few for the paper's seven classes, which
#   `--day-classes 7` restores.
# - **There are ten actions.** The paper lists nine but gives its network ten outputs; our tenth is the
#   pickup.
# - **A decision is taken every 60 seconds**, and not at every fix.
# - **Pickups, volume and waiting are scaled by a logarithm**, or downtown would drown all else. The paper
#   states no scaling. Ours makes an empty map lie further from a real one, which widens the gaps in realness
#   in chapter 3.
# - **Waiting time is our definition.** The paper gives none.
# - **A cell is reachable if taxis go there.** The paper uses a road map, and `--roads` takes one.
# - **Days are held out**, and the maps never see them. The paper reports no held-out fit.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: who stays?
# :label: taxi-stay-share
#
# A taxi drives due east at a steady $v$ metres a minute, through cells $w$ metres wide, from a random
# starting point. How often is its action "stay"? Try 15 km/h with our cells, and with the paper's.
# ```
#
# ```{solution-start} taxi-stay-share
# :class: dropdown
# ```
#
# It stays if it starts more than $v$ from the eastern edge, which has probability $\max(0, 1 - v/w)$. At
# 250 m a minute that is 43% for $w = 440$ m and 72% for twice the width. So "stay" does not mean "stand
# still", and its share says as much about the grid as about the drivers.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: name the move
# :label: taxi-compass
#
# Write `compass_action(down, across)`, which gives the action of {eq}`taxi-action` for a move of whole
# cells, and 8 for no move. Use only the `math` module.
# ```
#
# ```{solution-start} taxi-compass
# :class: dropdown
# ```


# %% tags=["solution"]
def compass_action(down, across):
    """The action, 0 to 8, for a move of `down` rows southward and `across` columns eastward."""
    import math

    return round(math.degrees(math.atan2(across, -down)) / 45) % 8 if down or across else 8


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
check(compass_action)

# %% [markdown]
# ```{exercise} Interpret: a map that knows too much
# :label: taxi-leak
#
# A colleague builds the pickups map for each day from that same day's fixes, without smoothing. Her network
# predicts pickups almost perfectly in quiet cells. What has it learned?
# ```
#
# ```{solution-start} taxi-leak
# :class: dropdown
# ```
#
# To read the answer off its input. In a quiet cell, the one pickup in a five-minute slot is the driver's
# own, so the map holds the label. That is why our maps pool many days, and never include the days that we
# test on.
#
# ```{solution-end}
# ```
