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
from xgail_lib.taxi.preparing.prepare import city_from_fixes
from xgail_lib.taxi.world import grid
from xgail_lib.taxi.world.states import HEADING_NAMES, standing_bin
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
    "**Vacant taxis drain toward downtown.** The taxis draw the streets: the more cabs drove along "
    "one, the darker it is. On the right, each arrow is the mean move of the vacant taxis that "
    "leave one cell.",
    alt="A street map of San Francisco, and a close-up with arrows that point inward from all sides.",
)

# %% [markdown]
# **You will learn** how raw fixes become states and actions, why a state needs the taxi's heading, what the
# paper's driver "sees", and how to check that none of this invents behaviour.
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
# The authors released code, which we have not reused. They link a sample of their traces from Shenzhen, and
# offer more on request. **Our city is a different one**, whose whole record is public. We use
# Cabspotting: {glue:text}`taxi.city.taxis` San Francisco cabs, followed for 25 days of May and June 2008. A
# *fix* says where a cab was, when, and whether it had a passenger. The book ships counts summed over cabs and
# days, and no trace; see {doc}`../book/data`.
#
# ## States and actions
#
# We cut the map into cells of 0.005°, about 440 by 560 metres, and the day into five-minute slots. A
# **state** says where and when a taxi is, and how it got there:
#
# $$
# s = (\text{cell},\ \text{slot},\ \text{weekday or weekend},\ \text{heading},\ \text{standing}).
# $$ (taxi-state)
#
# The *heading* is the direction of the taxi's last move in this search, if it has made one. *Standing* is the
# time that it has spent in its cell since. The paper's state has neither. Leave them out, and a state stands
# for all the taxis at that place and time.
#
# Once a minute, a vacant taxi takes one of ten **actions**. It moves toward one of eight compass points (0
# is north, and they count clockwise), or stays in its cell (8), or picks somebody up (9), which ends the
# *episode*. A move of $\Delta r$ rows southward and $\Delta c$ columns eastward is the action
#
# $$
# a = \operatorname{round}\!\left(\frac{\operatorname{atan2}(\Delta c,\, -\Delta r)}{45^\circ}\right) \bmod
# 8.
# $$ (taxi-action)

# %% [markdown]
# ## From scratch: one made-up taxi
#
# Here is a drive whose decisions we know. The taxi goes east for two minutes, north for one, waits for two,
# and is hailed. Its receiver reports at uneven times, as real ones do.

# %%
town = grid.Grid(west=0.0, south=0.0, cell_size=0.005, rows=100, columns=100)

time = np.array([0, 25, 70, 110, 135, 190, 230, 290, 335, 400, 440])  # seconds
lon = np.interp(time, [0, 120], [0.0025, 0.0125])
lat = np.interp(time, [120, 180], [0.0025, 0.0075])
log = fixes.Fixes(taxi=np.zeros_like(time), time=time, lat=lat, lon=lon, occupied=time > 320)

# %% [markdown]
# If every fix were a decision, a receiver that reports often would make more decisions than a slow one. So we
# ask where the taxi was on each full minute $t$, on the straight line between the fixes before and after it:
#
# $$
# x(t) = x_i + \frac{t - t_i}{t_{i+1} - t_i}\,(x_{i+1} - x_i), \qquad t_i \le t < t_{i+1}.
# $$ (taxi-resample)
#
# That is `np.interp`. Then {eq}`taxi-action` reads an action from each pair of minutes.


# %%
def decisions_from_scratch(log, step=60):
    """The (heading, seconds standing, action) of each decision, in a log that ends with its only fare."""
    minutes = np.arange(log.time[0], log.time[-1] + 1, step)
    row = -np.floor(np.interp(minutes, log.time, log.lat) / town.cell_size)  # rows count southward
    column = np.floor(np.interp(minutes, log.time, log.lon) / town.cell_size)
    hailed_at = log.time[log.occupied][0]

    heading, standing, found = "none", 0, []
    for minute, down, across in zip(minutes, np.diff(row), np.diff(column), strict=False):
        if hailed_at <= minute + step:
            return [*found, (heading, standing, "pickup")]
        if down == across == 0:
            found.append((heading, standing, "stay"))
            standing += step
        else:
            action = taxi.ACTIONS[round(np.degrees(np.arctan2(across, -down)) / 45) % 8]
            found.append((heading, standing, action))
            heading, standing = action, 0


by_hand = decisions_from_scratch(log)
chapter.table(("Heading", "Seconds standing", "Action"), by_hand)

# %% [markdown]
# ## The same in one call
#
# The library does this for a whole fleet at once, and cleans the log first. So let us spoil ours, with one
# fix 30 km off and one row repeated. `city_from_fixes` keeps only counts of decisions, and we compare those.

# %%
spoilt = log.take(np.r_[0, 0 : len(time)])
spoilt.lon[7] += 0.27
tiny = city_from_fixes(spoilt, taxi.Settings(town.bounds, town.cell_size, step=60))
print("dropped:", tiny.summary["dropped"])

states, counts = tiny.with_heading["train"]
by_library = [
    (HEADING_NAMES[tiny.space.heading(state)], tiny.space.standing(state), taxi.ACTIONS[action])
    for state, taken in zip(states, counts, strict=True)
    for action in np.repeat(range(10), taken)
]
binned = [(heading, standing_bin(seconds), action) for heading, seconds, action in by_hand]
assert sorted(by_library) == sorted(binned)

# %% [markdown]
# The two agree. Both bad rows are counted, and the good fixes on either side of the spike survive. The
# library keeps the time spent standing in six bins, from "just arrived" to "over eight minutes".
#
# ## The real fleet
#
# `xgail prepare` takes the same steps on the whole archive. It accounts for every row, hour and pickup.

# %% tags=["hide-input"]
summary = city.summary
rows = [("**Fixes** read", summary["rows_read"])]
rows += [(f"dropped: {why}", count) for why, count in summary["dropped"].items()]
rows += [("kept", summary["rows_kept"]), ("**Hours** on record", sum(summary["hours"].values()))]
rows += [(f"lost: {use}" if use in fixes.LOSSES else use, hours) for use, hours in summary["hours"].items()]
rows += [("**Pickups** seen", summary["pickups"])]
undecided = dict(summary["pickups_without_decision"])
undecided["in a rarely reached cell"] = (
    summary["pickups"] - sum(undecided.values()) - summary["action_counts"][9]
)
rows += [(f"no decision: {why}", count) for why, count in undecided.items()]
rows += [("counted as the action *pickup*", summary["action_counts"][9])]
chapter.table(("What", "How many"), [(name, f"{count:,.0f}") for name, count in rows])
chapter.quote({"pickup_share": summary["action_counts"][9] / summary["decisions"]})

# %% [markdown]
# A vacant taxi is not always looking for a fare. One that keeps within 150 metres of a spot for 20 minutes is
# **parked**, and makes no decisions. That also takes out the longest queues, such as the airport's. Nor does
# a taxi seek at the cab company's **depot**, which we recognise as a place where many taxis spend much vacant
# time, and hardly any finds a passenger.
#
# Not every pickup ends a search that we can see. Most often, the next passenger got in so soon after the last
# that the taxi was not vacant on any full minute. Such pickups count in the maps below, but are no decision.
# That leaves {glue:text}`taxi.city.decisions:,` decisions, of which {glue:text}`pickup_share:.1%` are
# pickups, in {glue:text}`taxi.city.reachable_cells` cells that taxis reach.

# %% tags=["hide-input"]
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
# Whole days go to training, validation and test, about three to one to one. Minutes of the same day are too
# alike to test on one another. The {glue:text}`taxi.city.training_decisions:,` training decisions collapse
# to ten counts in each state, and those counts are all that learning needs.
#
# Counts could still give a driver away, since a taxi that goes home each night marks the spot. So a street is
# drawn only where ten cabs drove along it, and each cab counts once however often it came. A cell that fewer
# than three cabs drive in is left out of every count.
#
# ## Why the heading matters
#
# Take all the taxis that leave one cell, and sort them by the way they were going when they came. Change the
# place to see another.

# %%
city = taxi.load_city()  # the shipped San Francisco
space, (states, counts) = city.space, city.with_heading["train"]
here = space.cell(states) == space.cell(city.state_at("Civic Center", "12:00"))

onward = {"any heading": counts[here, :8].sum(0)}
for name in ("north", "east", "south", "west"):
    arrived = here & (space.heading(states) == HEADING_NAMES.index(name))
    onward[f"heading {name}"] = counts[arrived, :8].sum(0)

# %% tags=["hide-input"]
figure, panels = plt.subplots(1, 5, figsize=(8, 2.1), subplot_kw={"projection": "polar"})
shares = {name: moved / moved.sum() for name, moved in onward.items()}
for axes, (name, share) in zip(panels, shares.items(), strict=True):
    axes.bar(
        np.arange(8) * np.pi / 4, share, width=0.65, color=style.VERMILION if name == "any heading" else None
    )
    axes.set(theta_offset=np.pi / 2, theta_direction=-1, ylim=(0, np.max([*shares.values()])), yticks=[])
    axes.set_xticks(np.arange(4) * np.pi / 2, "NESW")
    axes.tick_params(pad=-3)
    axes.set_title(name, loc="center", pad=12)
chapter.show(
    figure,
    "**Where a taxi goes next depends on where it was going.** Each bar points the way that taxis left the "
    "cell at Civic Center, and its length is their share. Few turn back, and the streets bend "
    "the rest.",
    alt="Five compass roses. The first is spread all round; the other four differ sharply.",
)

moved = counts[space.heading(states) < 8, :8]
turn = (np.arange(8) - space.heading(states)[space.heading(states) < 8, None]) % 8
ahead = np.isin(turn, (7, 0, 1))
chapter.quote({"keep_going": moved[ahead].sum() / moved.sum(), "by_chance": ahead.mean()})

# %% [markdown]
# Over the whole city, {glue:text}`keep_going:.0%` of moves are within 45° of the move before, against
# {glue:text}`by_chance:.0%` if every direction were as likely. A model that does not know the heading must
# put such habits down to something else, and an explainer will then report that something as a reason.
# {doc}`02_learning_the_strategy` measures what the heading is worth.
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
# $[0, 1]$ (by a logarithm, except for speed). Channel 0 is no map. It lists the position, the time, the
# heading, the time spent standing and the distances to 23 named places. No explainer ever changes it.

# %%
observe = taxi.Observer(city)
state = city.state_at("Civic Center", "18:50", heading="north")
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


def decisions_in(log):
    """The library's steps, one by one, so that the decisions stay in order."""
    ticks = episodes.resample(fixes.clean(log, town), step=60)
    cell = episodes.cells_of(ticks, town)
    return episodes.decide(ticks, cell, ~episodes.parked(ticks), town).action


def cruise(every):
    time = np.arange(0, 6 * 3600, every)
    return decisions_in(fixes.Fixes(0 * time, time, north[time], east[time], time < 0))[:350]


for every in (7, 17, 47, 90, 240):
    print(f"a fix every {every:>3} s: {np.mean(cruise(every) != cruise(1)):.0%} differ")

# %% [markdown]
# Fast feeds agree. A slow one cuts corners, and at four minutes a fix nearly half of the decisions are
# guesses. That is why `xgail prepare` lengthens the step for a slow feed, and refuses a very slow one.
# Cabspotting reports about once a minute, so expect some noise in our labels.
#
# **Does GPS noise make decisions?** A taxi stands exactly on the edge between two cells, and its fixes
# scatter by five metres. Our code from scratch believes every one of them.

# %%
for minutes in (15, 360):
    time = 60 * np.arange(minutes + 2)
    lat, lon = rng.normal([[0.2525], [0.25]], 5 / grid.METRES_PER_DEGREE, (2, len(time)))
    waiting = fixes.Fixes(0 * time, time, lat, lon, occupied=time == time[-1])
    naive = sum(action not in ("stay", "pickup") for _, _, action in decisions_from_scratch(waiting))
    careful = decisions_in(waiting)
    print(f"{minutes} minutes: {naive} moves from scratch; the library finds", end=" ")
    print(f"{np.sum(careful < 8)} moves in {len(careful)} decisions")

# %% [markdown]
# One parked night would add scores of moves to and fro. The library judges standing by distance and time, and
# not by cells. A short wait is a run of stays, and a long one is parking.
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
# {doc}`02_learning_the_strategy` keeps the two apart.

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
# - **A state can hold the heading and the time spent standing.** The chapters that retest the paper's
#   explainers use a policy that sees neither.
# - **Parked taxis and the depot make no decisions.** The paper gives no rule for them.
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
