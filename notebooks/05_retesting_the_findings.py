# %% [markdown]
# # Retesting the findings
#
# The paper ends with three findings. Drivers go toward pickups. They avoid heavy traffic and long waits.
# They avoid fast roads. Each is read from pictures of two places. Do they survive a test across a whole
# city?

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import torch

from xgail_lib import taxi
from xgail_lib.course import charts, records
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.claims import quote
from xgail_lib.course.studies.taxi import findings, masking
from xgail_lib.exercises import check
from xgail_lib.taxi.explaining import interventions
from xgail_lib.taxi.explaining.examples import examples
from xgail_lib.viz import maps, style

chapter = Chapter(profile, device, budget)
city = taxi.load_city()
observe = taxi.Observer(city, chapter.device)
policy = taxi.load_strategy(city=city, device=chapter.device).policy

VIEWS = {"with_context": "told place and time", "maps_only": "sees only traffic"}
EXPECTED = dict(zip(taxi.TRAFFIC, ("toward", "away", "away", "away"), strict=True))
pulled = chapter.stored(findings.interventions).figures
figure, axes = plt.subplots(figsize=(8, 3))
labels = {name: f"{name}\n(the paper: {way})" for name, way in EXPECTED.items()}
charts.draw_estimates(axes, pulled, "taxi.pull.{series}.{group}", labels, VIEWS)
axes.axhline(0, color="k", linewidth=0.8)
axes.set(ylabel="← away      pull (points)      toward →", ylim=(-0.3, 0.6))
axes.legend()
chapter.show(
    figure,
    "**In San Francisco, one finding of the three survives.** Pickups draw the policy, but so does traffic "
    "volume, and nothing repels it. Whiskers are 95% intervals over five training seeds.",
    alt="Bars for four channels. Pickups and volume are well above zero; speed and waiting are just above "
    "it.",
)

# %% [markdown]
# **You will learn** how to turn a story about a picture into an intervention with an error bar, and how to
# tell a network that reads its input from one that only recognises it.
#
# **You need** the policy, from {doc}`02_learning_the_strategy`. For where the stories came from, see
# {doc}`03_spatial_am` and {doc}`04_spatial_rise`.
#
# **It takes** about 45 minutes to study, and under a minute to run.
#
# ## Change one thing
#
# "Drivers go toward pickups" is a prediction. If pickups to the north were higher, and all else the same, a
# driver would be likelier to go north. We can do that to a network.
#
# For direction $d$, let $\Delta_{c,d}$ raise channel $c$ in the cells that lie that way, up to three cells
# off. Its size is the channel's *usual swing*: its standard deviation over the week within one cell. The
# **pull** of the channel is
#
# $$
# \text{pull}_c = \frac{1}{8} \sum_d \Big[ \tilde\pi\big(d \mid O + \tfrac12 \Delta_{c,d}\big) -
# \tilde\pi\big(d \mid O - \tfrac12 \Delta_{c,d}\big) \Big],
# $$ (taxi-pull)
#
# in percentage points, where $\tilde\pi$ is the probability of a direction given that the taxi moves. A
# pull of 1 would turn a one-in-eight chance of 12.5% into 13.5%.

# %% tags=["hide-input"]
place, state, _ = examples(city)[0]
swings = interventions.usual_swings(observe)
nudges = interventions.sectors()[[7, 0, 1, 2]] * swings[0]
figure, (panels,) = maps.channel_grid([""], titles=[taxi.ACTIONS[d] for d in (7, 0, 1, 2)], extra=-0.15)
maps.draw_signed(panels, observe, state, nudges, "added (scaled units)", names=3)
chapter.show(
    figure,
    f"**Each change touches a few cells on one side.** Four of the eight, for pickups round {place}.",
    alt="Four maps, each with a small red wedge that points away from the driver.",
)
chapter.source(taxi.pulls)

# %% [markdown]
# First, a driver whose taste we know. This one scores each direction by the pickups that lie that way, less
# the speed, and ignores the rest.

# %%
ahead = torch.as_tensor(interventions.sectors()).flatten(1).float()


def known_driver(x):
    appeal = (x[:, 1] - x[:, 3]).flatten(1) @ ahead.T
    return torch.nn.functional.pad(appeal, (0, 2)).softmax(1)


states = city.sample_states(300)
for name, model in (("known driver", known_driver), ("shipped policy", policy)):
    found = taxi.pulls(model, observe, states).mean(0)
    print(
        f"{name:>14}:",
        *(f"{channel} {pull:+.2f} " for channel, pull in zip(taxi.TRAFFIC, found, strict=True)),
    )

# %% [markdown]
# ## Reading, or recognising?
#
# There is a catch. {doc}`01_gps_to_decisions` showed that a window is a fingerprint of its place, and
# {doc}`02_learning_the_strategy` that place and time are enough to fit the data. If the network only uses
# the maps to look up where it is, its pulls are accidents.
#
# So we train a second kind of policy, which is denied channel 0, and put both kinds to two tests. In the
# first we hide a fifth of the city, in blocks of 4 × 4 cells, and ask for decisions there. Memory of the
# place cannot help there, though memory of its neighbours can, so we also score a table that borrows their
# counts. In the second we show the right place with the traffic of twelve hours later.

# %% tags=["hide-input"]
blocks = chapter.stored(findings.unseen_blocks).figures
swaps = chapter.stored(findings.swapped_maps).figures
figure, (layout, gains, harms) = plt.subplots(1, 3, figsize=(8, 3.3), width_ratios=(0.9, 1, 1))
held_out = np.ma.masked_where(findings.block_folds(city) != 0, np.ones(city.grid.cells))
maps.draw_city(layout, city, held_out, names=3, cmap="Oranges", vmin=0, vmax=2)
layout.set_title("one of five held-out sets")
kinds = {"gain": "all actions", "direction_gain": "directions"}
charts.draw_estimates(
    gains, blocks, "taxi.blocks.{series}.{group}", kinds, VIEWS | {"neighbours": "neighbours' table"}
)
gains.set(title="in unseen blocks", ylabel="NLL gained over action frequencies")
kinds = {"wrong_maps": "the traffic", "wrong_clock": "channel 0's clock"}
charts.draw_estimates(harms, swaps, "taxi.swap.{series}.{group}", kinds, VIEWS)
harms.set(title="twelve hours wrong", ylabel="NLL lost")
figure.legend(*gains.get_legend_handles_labels(), loc="outside lower right", ncols=3)
chapter.show(
    figure,
    "**The policies do read the traffic.** Both kinds beat action frequencies in places that they never "
    "saw, and both suffer from the wrong hour's maps. Whiskers are 95% intervals over five folds, or "
    "five seeds.",
    alt="A map with scattered shaded blocks, and two bar charts whose bars are above zero.",
)

# %% [markdown]
# Without channel 0, the gain in unseen blocks is {glue:text}`taxi.blocks.maps_only.gain:.2f`
# ({glue:text}`taxi.blocks.maps_only.gain.low:.2f` to {glue:text}`taxi.blocks.maps_only.gain.high:.2f`)
# nats. That is about half of the gain in known places, so the rest is local memory. On directions it beats
# the neighbours' table by {glue:text}`taxi.blocks.lead.direction_gain:.2f`
# ({glue:text}`taxi.blocks.lead.direction_gain.low:.2f` to
# {glue:text}`taxi.blocks.lead.direction_gain.high:.2f`), which points to the traffic; on all
# actions the folds vary too much to tell the two apart. A policy that is told the time leans on the clock
# more than on the hour's traffic.
#
# We draw a conclusion only where the two kinds of policy agree.
#
# ## The verdicts

# %% tags=["hide-input"]
chapter.table(
    (
        "Channel",
        "The paper",
        "Pull, told place and time",
        "Pull, traffic only",
        "States that it draws",
        "Pull of a large change",
    ),
    [
        (
            name,
            way,
            *(quote(pulled, f"taxi.pull.{view}.{name}", "+.3f") for view in VIEWS),
            " and ".join(f"{pulled[f'taxi.pull.{view}.{name}_positive']:.0%}" for view in VIEWS),
            " and ".join(f"{pulled[f'taxi.pull.{view}.{name}_large']:+.2f}" for view in VIEWS),
        )
        for name, way in EXPECTED.items()
    ],
)
chapter.quote(records.recorded(masking.stories).figures)

# %% [markdown]
# - **Toward pickups: holds**, on average and in most of the 1,000 test states.
# - **Away from volume and waiting: does not hold.** Volume attracts, about as strongly as pickups. But our
#   volume counts taxis, so it partly records the very choices that we predict. Waiting attracts faintly, and
#   without channel 0 its interval all but touches zero.
# - **Away from speed: does not hold.** Its pull has the other sign. A street's speed changes little over the
#   week, so the last column repeats every test with a change as large as those between places. No sign
#   turns.
#
# Would the paper's way of reading pictures have told us as much? Roughly, if we read a hundred. SpatialAM
# raises pickups on the chosen side in {glue:text}`taxi.story.pickups_raised:.0%` of states, volume in
# {glue:text}`taxi.story.volume_raised:.0%`, waiting in {glue:text}`taxi.story.waiting_raised:.0%` and speed
# in {glue:text}`taxi.story.speed_raised:.0%`. The most important pickups cell lies on that side in
# {glue:text}`taxi.story.pickup_peak_ahead:.0%`, where chance is one in eight. The pictures point the right
# way on the whole, but any one or two of them may not.
#
# This does not show that the paper is wrong about Shenzhen. It shows that we could not reproduce the second
# and third findings in this imitation of this fleet.
#
# ## Do better drivers differ?
#
# We rank the cabs by the share of their working time that they carry a passenger, and imitate the top and
# the bottom fifth apart, on the whole fleet's maps. The top fifth seeks for
# {glue:text}`taxi.fifths.top.minutes_a_pickup:.1f` minutes for each pickup, and the bottom fifth for
# {glue:text}`taxi.fifths.bottom.minutes_a_pickup:.1f`.

# %% tags=["hide-input"]
fifths = chapter.stored(findings.fifths).figures
figure, panels = plt.subplots(1, 2, figsize=(8, 2.7), sharey=True)
for axes, (view, title) in zip(panels, VIEWS.items(), strict=True):
    axes.set_prop_cycle(color=[style.GREEN, style.PURPLE])
    channels, groups = {name: name for name in taxi.TRAFFIC}, {"top": "top fifth", "bottom": "bottom fifth"}
    charts.draw_estimates(axes, fifths, f"taxi.fifths.{{series}}.{view}.{{group}}", channels, groups)
    axes.set_title(title)
panels[0].set_ylabel("pull (points)")
panels[1].legend()
chapter.show(
    figure,
    "**The busiest cabs follow pickups more, and waiting less.** Whiskers are 95% intervals over five seeds.",
    alt="Two bar charts. In both, the top fifth's bar is taller for pickups and shorter for waiting.",
)

# %% [markdown]
# Both kinds of policy agree on those two differences. For pickups, the top fifth's pull is larger by
# {glue:text}`taxi.fifths.difference.maps_only.pickups:.2f`
# ({glue:text}`taxi.fifths.difference.maps_only.pickups.low:.2f` to
# {glue:text}`taxi.fifths.difference.maps_only.pickups.high:.2f`) points without channel 0. The intervals
# cover training seeds only, and not which cabs fell into each fifth. Cabs are also shared between drivers,
# and the fifths may work different hours, so this is no recipe for earning more.
#
# ## Try to prove it wrong
#
# **Is it this one way of training?** The fifths' policies saw other data, for far fewer updates. No sign
# differs from the fleet's, but the sizes do, and so does whether pickups or volume comes first. Trust the
# signs.
#
# **Is it the city?** A course data set holds five taxis from the paper's own city and months. We trained a
# policy for each driver, on the paper's grid, with maps from the other four.

# %% tags=["hide-input"]
shenzhen = chapter.stored(findings.shenzhen).figures
names = {
    "action_frequencies": "action frequencies",
    "cell_table": "count table by cell",
    "cell_time_table": "count table by cell and time",
    "policy": "GAIL",
    "gain": "GAIL's gain over action frequencies",
}
chapter.table(
    ("Shenzhen, test days", "NLL (mean of five drivers, 95% interval)"),
    [(label, quote(shenzhen, f"taxi.shenzhen.{name}")) for name, label in names.items()],
)

# %% [markdown]
# The pipeline runs, and each policy beats action frequencies. But one cab's decisions, on maps made from four
# others, are too few to beat a count table, so we draw no findings from them.
#
# **Is it the drivers?** An intervention on a network is an experiment on the network. It says what the
# imitation responds to. Drivers never saw our maps, and may follow something that merely goes with them,
# such as the shops that bring both passengers and traffic. {doc}`06_ground_truth` runs the whole pipeline
# on drivers whose reasons we know.

# %% [markdown]
# ## Where we depart from the paper
#
# - **The findings are tested by intervention**, over 1,000 states and five training seeds, and not read
#   from two pictures.
# - **A verdict needs two kinds of policy to agree**, with and without channel 0.
# - **The Shenzhen files are five taxis**, not the paper's 17,877, so they test the fit and not the
#   findings.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: the pull of a known taste
# :label: taxi-pull-size
#
# A driver picks among eight directions by a softmax of $\beta x_d$, where $x_d$ is the mean of one channel
# in direction $d$. Show that for a small swing $\delta$, the pull is about
# $100\,\beta \delta \cdot \frac{1}{8} \sum_d p_d (1 - p_d)$. Where is a strong taste hardest to see?
# ```
#
# ```{solution-start} taxi-pull-size
# :class: dropdown
# ```
#
# The softmax has $\partial p_d / \partial x_d = \beta\, p_d (1 - p_d)$, and the two views differ by
# $\delta$ in $x_d$. The sum is largest when all directions are equally likely, and vanishes where one is
# certain. On a one-way street, no taste shows.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: one intervention
# :label: taxi-east-pull
#
# Write `east_pull(policy, observation, channel, size)`. Add `size` to the one cell east of the driver, who
# is at row 7 and column 7; then subtract it instead. Return the difference in the probability of going east
# (action 2), given a move.
# ```
#
# ```{solution-start} taxi-east-pull
# :class: dropdown
# ```


# %% tags=["solution"]
def east_pull(policy, observation, channel, size):
    """The change in P(east | move), for a tensor (5, 15, 15) and a policy from (N, 5, 15, 15) to (N, 10)."""
    both = observation.repeat(2, 1, 1, 1)
    both[0, channel, 7, 8] += size
    both[1, channel, 7, 8] -= size
    moves = policy(both)[:, :8]
    raised, lowered = moves[:, 2] / moves.sum(1)
    return float(raised - lowered)


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
check(east_pull)

# %% [markdown]
# ```{exercise} Interpret: do drivers like traffic?
# :label: taxi-volume-cause
#
# Volume has a clear positive pull. Give a reason why this could be so even if every driver hates traffic.
# Look at how chapter 1 measures volume.
# ```
#
# ```{solution-start} taxi-volume-cause
# :class: dropdown
# ```
#
# Volume counts taxis, the vacant ones included. It is high where drivers choose to go, so it is partly the
# *result* of the decisions that it predicts. It also marks the through roads, and a taxi can only drive
# where there is a road. Counts of all vehicles, from road sensors, would be a cleaner channel.
#
# ```{solution-end}
# ```
