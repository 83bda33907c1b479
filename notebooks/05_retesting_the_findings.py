# %% [markdown]
# # Retesting the findings
#
# The paper ends with three findings. Drivers go toward pickups. They avoid jams, where traffic is heavy and
# waits are long. They avoid fast roads. Each is read from pictures of two places. Do they survive a test
# across a whole city?

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import torch
from scipy import stats

from xgail_lib import taxi
from xgail_lib.course import records
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.studies.taxi import findings, masking
from xgail_lib.exercises import check
from xgail_lib.taxi.explaining import choices, interventions, measures, tastes
from xgail_lib.taxi.explaining.examples import examples
from xgail_lib.viz import maps, style

chapter = Chapter(profile, device, budget)
city = taxi.load_city()
observe = taxi.Observer(city, chapter.device)
policy = taxi.load_strategy(city=city, device=chapter.device).policy

recorded = chapter.recompute(findings.verdicts).details["findings"]
colours = (style.BLUE, style.SKY, style.VERMILION, style.ORANGE, style.GREY)
figure, panels = plt.subplots(1, 2, figsize=(8, 4.6), sharex=True, sharey=True)
for axes, (reach, words) in zip(panels, tastes.REACH_WORDS.items(), strict=True):
    for index, (way, colour) in enumerate(zip(measures.ALL_WAYS, colours, strict=True)):
        shown = [e for f in recorded for e in f["estimates"] if (e["measure"], e["reach"]) == (way, reach)]
        mean, high = np.array([(e["mean"], e["high"]) for e in shown]).T
        rows = np.arange(len(recorded)) + (index - 2) * 0.15
        marker = "o" if way in measures.WAYS else "x"
        axes.errorbar(mean, rows, xerr=high - mean, fmt=marker, color=colour, markersize=4, label=way)
    axes.axvspan(-tastes.NO_TASTE, tastes.NO_TASTE, color="0.92", zorder=0)
    axes.axvline(0, color="k", linewidth=0.8)
    axes.set(title=words, xlabel="← away      taste (log odds)      toward →")
panels[0].set_yticks(range(len(recorded)), [f"{f['channel']}\n({f['verdict']})" for f in recorded])
panels[0].invert_yaxis()
figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, fontsize=8)
chapter.show(
    figure,
    "**In San Francisco, drivers go toward pickups. The other two findings are unclear.** Each colour is one "
    "way of measuring the maps, with its 95% interval. A direction needs all four colours on one side of "
    'zero in either panel, and "no effect" needs them all inside the grey band.',
    alt="Two panels of points with intervals. Those for pickups lie right of zero. The rest lie near zero.",
)

# %% [markdown]
# **You will learn** how to turn a story about a picture into an intervention, why an intervention on a
# network is not yet a finding about drivers, and what the drivers' own choices say.
#
# **You need** the policy, from {doc}`02_learning_the_strategy`. For where the stories came from, see
# {doc}`03_spatial_am` and {doc}`04_spatial_rise`.
#
# **It takes** about 45 minutes to study, and under a minute to run.
#
# ## Ask the network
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
nudges = interventions.sectors()[[7, 0, 1, 2]] * interventions.usual_swings(observe)[0]
figure, (panels,) = maps.channel_grid([""], titles=[taxi.ACTIONS[d] for d in (7, 0, 1, 2)], extra=-0.15)
maps.draw_signed(panels, observe, state, nudges, "added (scaled units)", names=3)
chapter.show(
    figure,
    f"**Each change touches a few cells on one side.** Four of the eight, for pickups round {place}.",
    alt="Four maps, each with a small red wedge that points away from the driver.",
)

# %%
states = city.sample_states(200)
sides, swings = interventions.sectors(), interventions.usual_swings(observe)


def chance_of(model, seen, d):
    moves = model(seen.clamp(0, 1))[:, :8]
    return moves[:, d] / moves.sum(1)


@torch.no_grad()
def pull(model, c):
    """The mean pull of map c, which is channel c + 1 of the observation."""
    seen, changes = observe(states), []
    for d in range(8):
        delta = torch.zeros_like(seen)
        delta[:, c + 1] = torch.as_tensor(swings[c] * (sides[d] & observe.valid(states)))
        changes.append(chance_of(model, seen + delta / 2, d) - chance_of(model, seen - delta / 2, d))
    return 100 * torch.stack(changes).mean().item()


# %% [markdown]
# First, a driver whose taste we know. This one scores each direction by the pickups that lie that way, less
# the speed, and ignores the rest. Then the shipped policy. `taxi.pulls` does the same for all channels at
# once.

# %%
ahead = torch.as_tensor(sides).flatten(1).float()


def known_driver(x):
    appeal = (x[:, 1] - x[:, 3]).flatten(1) @ ahead.T.to(x.device)
    return torch.nn.functional.pad(appeal, (0, 2)).softmax(1)


for name, model in (("known driver", known_driver), ("shipped policy", policy)):
    by_hand = {channel: pull(model, c) for c, channel in enumerate(taxi.TRAFFIC)}
    assert np.allclose(list(by_hand.values()), taxi.pulls(model, observe, states).mean(0), atol=1e-3)
    print(f"{name:>14}:", *(f"{channel} {value:+.2f} " for channel, value in by_hand.items()))

# %% [markdown]
# The pull finds the known driver's taste, and nothing else. Of the policy it says that heavy traffic draws
# it, even more than pickups do. That is true of the policy, and is no accident of one training run:

# %% tags=["hide-input"]
pulled = chapter.stored(findings.interventions).details
VIEWS = {"default": "our policy", "paper_observation": "a net on the paper's observation"}
figure, axes = plt.subplots(figsize=(8, 2.6))
for shift, (view, label) in zip((-0.1, 0.1), VIEWS.items(), strict=True):
    by_seed = np.array([pulled[f"{view}.{name}"] for name in taxi.TRAFFIC])
    places = np.repeat(np.arange(4) + shift, by_seed.shape[1])
    axes.plot(places, by_seed.ravel(), "o", alpha=0.6, label=label)
axes.axhline(0, color="k", linewidth=0.8)
ways = ("toward", "away", "away", "away")
axes.set_xticks(range(4), [f"{c}\n(the paper: {way})" for c, way in zip(taxi.TRAFFIC, ways, strict=True)])
axes.set(ylabel="pull (points)", xlim=(-0.5, 3.5))
axes.legend()
chapter.show(
    figure,
    "**Pickups and volume draw every policy.** Each dot is one training run.",
    alt="Dots for four channels. Those for pickups and volume are above zero, and the rest are near it.",
)
chapter.quote(records.recorded(masking.stories).figures)

# %% [markdown]
# The paper's way of reading pictures tells the same story, if we read a hundred. SpatialAM raises pickups on
# the chosen side in {glue:text}`taxi.story.pickups_raised:.0%` of states, volume in
# {glue:text}`taxi.story.volume_raised:.0%`, waiting in {glue:text}`taxi.story.waiting_raised:.0%` and speed
# in {glue:text}`taxi.story.speed_raised:.0%`. The most important pickups cell lies on that side in
# {glue:text}`taxi.story.pickup_peak_ahead:.0%`, where chance is one in eight.
#
# ## Ask the drivers
#
# Do drivers like heavy traffic, then? We cannot say so. Volume counts taxis, the vacant ones included, and a
# pickup happens only where a vacant taxi went. Both maps *record* the choices that they are meant to
# explain, and a good imitator is right to use them. Simulated drivers who ignore every map leave a policy
# that is drawn to pickups and to volume too.
#
# So a verdict rests on the moves themselves. We fit how the choice of direction shifts as the maps change
# through the day, with each place's and heading's habit held fixed. We measure the maps in four ways, whose
# errors lean to opposite sides, and claim only what all four show. The intervals cover days, cabs and
# districts. {doc}`14_what_people_want` builds this model from scratch, and counts how often it is wrong.
# Every report of `xgail run` calls the same function.

# %%
found = taxi.retest_findings(policy, observe)
chapter.table(("Finding", "Verdict", "Why"), [(f.statement, f"**{f.verdict}**", f.reason) for f in found])

# %% [markdown]
# - **Toward pickups: holds.** Over the whole window the taste is between
#   {glue:text}`taxi.finding.pickups.far.least:.2f` and {glue:text}`taxi.finding.pickups.far.most:.2f` in log
#   odds, according to the way of measuring. It survives even when pickups are counted for each vacant
#   minute, which errs against it.
# - **Away from jams: unclear.** Once vacant taxis are left out of the volume, its attraction is gone. Over
#   the whole window, volume and waiting both lean the paper's way, but too little to be sure.
# - **Away from speed: unclear.** The estimates are small, and their intervals too wide to rule an
#   effect out.
#
# None of this shows that the paper is wrong about Shenzhen. It shows that this fleet's traces cannot settle
# the second and third findings.
#
# ## Do better drivers differ?
#
# We rank the cabs by the share of their working time that they carry a passenger, and test the moves of the
# top and the bottom fifth apart, on the whole fleet's maps. The top fifth seeks for
# {glue:text}`taxi.fifths.top.minutes_a_pickup:.1f` minutes for each pickup, and the bottom fifth for
# {glue:text}`taxi.fifths.bottom.minutes_a_pickup:.1f`.

# %% tags=["hide-input"]
fifths = chapter.stored(findings.fifths)


def verdict_and_range(fifth, finding):
    least, most = (
        fifths.figures[f"taxi.fifths.{fifth}.{finding['channel']}.far.{end}"] for end in ("least", "most")
    )
    return f"{finding['verdict']} ({least:+.2f} to {most:+.2f})"


chapter.table(
    ("Finding (taste within 7 cells, over the four ways)", "Top fifth", "Bottom fifth"),
    [
        (top["statement"], verdict_and_range("top", top), verdict_and_range("bottom", bottom))
        for top, bottom in zip(fifths.details["top"], fifths.details["bottom"], strict=True)
    ],
)

# %% [markdown]
# Both fifths get the fleet's verdicts. The top fifth's taste for pickups is a little the larger under every
# way of measuring, but by less than the intervals' width. Cabs are also shared between drivers, and the
# fifths may work different hours, so this is no recipe for earning more.
#
# ## Try to prove it wrong
#
# **Is it near the rule's edge?** It is. The window's taste is the mean of those for an inner ring of cells
# and an outer one. Here is each under the least favourable way of measuring, with its interval over
# districts:

# %%
model = choices.count_choices(city)
fits = [model.fit([measures.MEASURES.index(measure) for measure in way]) for way in measures.WAYS.values()]
for name, rings in {"inner ring": (1, 0), "outer ring": (0, 1), "whole window": (0.5, 0.5)}.items():
    mix, ends = np.kron([1, 0, 0, 0], rings), []  # pickups are the first of four channels
    for fit in fits:
        covariance, freedom = fit.doubts["places"]
        ends.append(stats.t.interval(0.95, freedom, mix @ fit.tastes, np.sqrt(mix @ covariance @ mix)))
    print("{:>12}: {:+.2f} to {:+.2f}".format(name, *min(ends)))

# %% [markdown]
# The inner ring alone would leave pickups unclear. The outer ring alone only just passes, and so does a
# dislike of volume there, but both were unclear under a slightly different rule for parked taxis.
# We judge the whole window because smooth maps make the two rings hard to tell apart. We chose that after
# seeing these figures, and before running the simulated cities that test the rule. Chapter 14 therefore adds
# a separate test of the same finding, on pickups that took drivers by surprise.
#
# **Would any map get a verdict?** We made up smooth random maps that drift through the day, and gave them to
# the same test as layers, beside the real moves.

# %% tags=["hide-input"]
placebos = chapter.stored(findings.placebos)
shenzhen = chapter.stored(findings.shenzhen)

# %% [markdown]
# Of {glue:text}`taxi.placebo.layers` such maps, drivers were said to like or dislike
# {glue:text}`taxi.placebo.claimed`, and {glue:text}`taxi.placebo.cleared` got "no effect".
#
# **Is it the city?** A course data set holds five taxis from the paper's own city and months, with
# {glue:text}`taxi.shenzhen.decisions:,` decisions. On the paper's grid, our policy's test NLL is
# {glue:text}`taxi.shenzhen.policy:.3f`, against {glue:text}`taxi.shenzhen.action_frequencies:.3f` for action
# frequencies and {glue:text}`taxi.shenzhen.best_table:.3f` for the best count table. Every verdict is
# "unclear", since five taxis cannot speak for a city's drivers. Nearby, the taste for pickups runs from
# {glue:text}`taxi.shenzhen.pickups.near.least:+.2f` to {glue:text}`taxi.shenzhen.pickups.near.most:+.2f`,
# according to how they are measured.
#
# **Is it what drivers have in mind?** They never saw our maps. They may follow something that keeps step
# with the pickups, such as the closing of the bars. The verdict says where their choices lead.

# %% [markdown]
# ## Where we depart from the paper
#
# - **The findings are tested on all the drivers' moves**, with intervals, and not read from two pictures.
# - **Jams are tested as well as their two parts**, volume and waiting.
# - **The Shenzhen files are five taxis**, not the paper's 17,877. Its authors link a sample of their own
#   data and offer more on request; we have used neither.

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
# Volume pulls the policy more than any other map. Give a reason why this could be so even if every driver
# hates traffic. Look at how chapter 1 measures volume.
# ```
#
# ```{solution-start} taxi-volume-cause
# :class: dropdown
# ```
#
# Volume counts taxis, the vacant ones included. It is high where drivers choose to go, so it is partly the
# *result* of the decisions that it predicts. It also marks the through roads, and a taxi can only drive
# where there is a road. Our verdict counts only taxis that are well into a fare. Counts of all vehicles,
# from road sensors, would be cleaner still.
#
# ```{solution-end}
# ```
