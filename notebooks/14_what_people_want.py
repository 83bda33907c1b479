# %% [markdown]
# # When do explanations recover what people want?
#
# A true explanation of a policy is not yet a true statement about the people that it imitates. The drivers
# in this **simulated** city ignore all four maps, and follow a field that no map shows. Turn up the feedback
# from their choices to the maps, and see what the paper's procedure says of them.

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.special import softmax

from xgail_lib import taxi
from xgail_lib.course import charts
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.claims import quote
from xgail_lib.course.studies.taxi import cities, surprises, verdicts
from xgail_lib.exercises import check
from xgail_lib.taxi.explaining import choices, measures, tastes
from xgail_lib.taxi.world.city import SPLIT_OF_FOLD, TRAIN
from xgail_lib.viz import explorers, style

chapter = Chapter(profile, device, budget)
explorers.feedback(chapter.stored(verdicts.feedback_sweep).details["cities"])

# %% [markdown]
# *Feedback* is how far the maps record where the vacant taxis went: more taxis on a street make more pickups
# and more traffic there. At 0% on the dial the simulator cancels this, and at 100% it does not.
#
# From 50% up, the paper's procedure says that these drivers seek pickups, which is the paper's first
# finding. It says that they like heavy traffic at every setting, just as it does of San Francisco. At full
# feedback, which is how a real city works, our procedure claims nothing of them, and finds both tastes of
# drivers who have some. (In this city rivals do not share passengers. Where they do, we will see that
# a taste for pickups often cannot be shown.)
#
# The lower settings hold a warning for us too. Vacant taxis are part of the traffic, so the simulator can
# weaken that feedback only by sending fares round them. Fares are then scarce wherever drivers like to go,
# and we wrongly say that drivers avoid traffic. Every procedure assumes something about how its maps are
# made.
#
# **You will learn** why maps made from a fleet's traces mislead about its drivers, how a model of their
# choices can tell habit from taste, how often each method is wrong, and what no amount of GPS can settle.
#
# **You need** the paper's findings, from {doc}`05_retesting_the_findings`, and the softmax.
#
# **It takes** about 75 minutes to study, and under a minute to run.
#
# ## The maps record the choices
#
# A pickup happens only where a vacant taxi went. Let $D$ be the true demand in a cell, and $V$ the minutes
# that vacant taxis spend there. If rivals share passengers to a degree $s$ between 0 and 1, the pickups are
#
# $$
# P \propto D\,V^{1 - s}.
# $$ (taxi-feedback)
#
# At $s = 0$ a passenger hails any taxi that passes, and gives up if none does. At $s = 1$ every passenger
# waits, and rivals only take fares from each other. Now, $V$ is high wherever drivers choose to go, for
# whatever reason. So there are two natural measures of demand, and each is wrong in a known direction:
#
# $$
# \underbrace{\log P}_{\text{count}} = \log D + (1 - s) \log V, \qquad
# \underbrace{\log (P / V)}_{\text{rate}} = \log D - s \log V.
# $$ (taxi-bracket)
#
# The count flatters the places that drivers choose, and the rate runs them down. We do not know $s$, but the
# truth lies between the two. Volume has the same fault, since it counts the vacant taxis themselves.
#
# `taxi.SimulatedCity` has all this in it. A moving driver at cell $c$, whose last move was $h$, takes
# direction $d$ with probability
#
# $$
# P(d) \propto \exp\big(\underbrace{a_{c,d} + m \cos(d - h)}_{\text{habit}} +
# \underbrace{\beta \cdot x_{c,t,d}}_{\text{taste}} + \gamma\, u_{c,t,d}\big),
# $$ (taxi-driver-rule)
#
# where $x$ holds the four true fields on that side at time $t$, and $u$ is the hidden one. Here are drivers
# with $\beta = 0$. Change any dial, and run the chapter on from here.

# %%
world = taxi.SimulatedCity(seed=1, taxis=100, likes=(0, 0, 0, 0), hidden=1.0, sharing=0.5, feedback=1.0)
city = world.prepare()

# %% [markdown]
# ## A model of the choices, from scratch
#
# We leave the network aside, and fit {eq}`taxi-driver-rule` to the moves themselves. This is a *conditional
# logit* (McFadden, 1974). Each cell and heading gets a free habit for each direction, which takes up roads,
# one-way streets, momentum, and every map's weekly mean. A taste can then show only in how the choices
# *shift* as the maps change through the day.
#
# First we count the moves, in two halves of the days and in periods of two hours. For $x$ we take the log of
# one map, averaged on each side of the taxi over an inner ring (1 to 2 cells) and an outer one (3 to 7).

# %%
moves = city.moves_by_fold()
half = (SPLIT_OF_FOLD[moves.day_fold] != TRAIN).astype(int)
y = np.zeros((city.grid.cells, 2, 9, 24, 8))  # cell, half of the days, heading, period, direction
np.add.at(y, (moves.cell, half, moves.heading, moves.half_hour // 4, moves.direction), moves.count)

maps = np.stack([measures.log_maps(city, held_out) for held_out in (False, True)])


def on_each_side(measure):
    """One map round every cell, laid out like y, with a last axis for the two rings."""
    sides = choices.Sides(maps[..., [measures.MEASURES.index(measure)]], city.reachable)
    return np.stack([sides(cell) for cell in range(city.grid.cells)])[:, :, None]


# %% [markdown]
# With no taste, the likeliest habit is just each direction's share $p_d$ of the moves from that cell and
# heading. Let $n_t$ be the moves in period $t$, and let $\tilde x$ be $x$ less its mean over directions, and
# then less its mean over periods. One step of Newton's method from $\beta = 0$ gives
#
# $$
# \hat\beta = \Big(\sum n_t\, p_d\, \tilde z_{t,d}\, \tilde x_{t,d}^\top\Big)^{-1}
# \sum y_{t,d}\, \tilde z_{t,d},
# $$ (taxi-newton-step)
#
# summed over all cells, headings, periods and directions. The plain step has $z = x$. We put the *other*
# half's map in for $z$, which does two things. No move is explained by a map that holds its own trace. And
# the noise in $z$ is not that in $x$, so it drops out of the first sum, where it would shrink $\hat\beta$.
# In econometrics, $z$ is called an instrument. Last, we scale $\hat\beta$ to a *usual difference*: the
# standard deviation of $x$ between the directions that taxis take.


# %%
def fit_taste(y, x):
    """Log odds for a usual difference, in the inner and the outer ring."""
    total = y.sum((3, 4), keepdims=True).clip(min=1)
    n, p = y.sum(4, keepdims=True), y.sum(3, keepdims=True) / total

    def between_directions(x):
        return x - (p[..., None] * x).sum(4, keepdims=True)

    def between_periods(x):
        return x - ((n / total)[..., None] * x).sum(3, keepdims=True)

    x, z = between_directions(x), between_directions(x[:, ::-1])
    x_tilde, z_tilde = between_periods(x).reshape(-1, 2), between_periods(z).reshape(-1, 2)
    expected = (n * p).reshape(-1, 1)
    beta = np.linalg.solve((expected * z_tilde).T @ x_tilde, y.ravel() @ z_tilde)
    usual_difference = np.sqrt((expected * (x * z).reshape(-1, 2)).sum(0) / y.sum())
    return beta * usual_difference, beta


# %% [markdown]
# A toy case first. We draw new choices from {eq}`taxi-driver-rule` itself, with a strong random habit and a
# taste of 0.4 for the inner ring of a map that has no feedback. Each half of the days sees that map through
# its own noise, as strong as the map.

# %%
rng = np.random.default_rng(0)
true_map = rng.normal(size=(256, 1, 1, 24, 8, 2))
habit = rng.normal(size=(256, 1, 9, 1, 8))
toy_y = rng.multinomial(np.full((256, 2, 9, 24), 10), softmax(habit + true_map @ [0.4, 0.0], -1))
noisy_map = true_map + rng.normal(size=(256, 2, 1, 24, 8, 2))
print("taste in the inner ring {:.2f}, and in the outer {:.2f}".format(*fit_taste(toy_y, noisy_map)[1]))

# %% [markdown]
# Now the indifferent drivers, with each measure of pickups. The library takes the same step.

# %%
model = choices.count_choices(city)
for name, measure in (("count", measures.COUNT), ("rate", measures.RATE)):
    by_hand, _ = fit_taste(y, on_each_side(measure))
    assert np.allclose(by_hand, model.fit([measures.MEASURES.index(measure)]).tastes, atol=1e-3)
    print(f"pickups as a {name}: a taste of {by_hand[0]:+.2f} nearby")

# %% [markdown]
# The truth is zero. The count says that these drivers seek pickups, and the rate that they shun them, as
# {eq}`taxi-bracket` foretold. A better model of the choices is no cure for a map that records them.
#
# ## A rule that can say "unclear"
#
# So we claim only what survives. All four channels are fitted together, in four ways: pickups as a count or
# as a rate, and speed and waiting from all occupied taxis or only from those five minutes into a fare.
# Volume always counts the latter, because fares begin where vacant taxis went. We assume that such fares do
# not steer round vacant taxis. A jam is the mean of volume and waiting.
#
# Each estimate gets three 95% intervals, and keeps the widest: over days, over cabs, and over districts of
# 4 × 4 cells. The last is the one that is easily forgotten. A hidden field lies over some map here and there
# by chance, on every day alike and for every cab, and only leaving out districts shows it.
#
# - **A direction** needs every way to give it at least 0.05 in log odds, with an interval that leaves out
#   zero, either nearby or over the whole window (the mean of the two rings).
# - **No effect** needs every interval, nearby and over the window, to lie within 0.1 of zero.
# - **Unclear** is all the rest. So is any verdict from under ten taxis, under five full days, or a map that
#   is mostly noise.
#
# The policy has a veto. If an intervention pulls it clearly another way, and the choice model does not lean
# that way even on the policy's own maps, one of the two is wrong and the verdict is "unclear".
# `taxi.retest_findings` adds that check, for this book and for every report.

# %%
SAID = {1: "toward", -1: "away", 0: "no effect", None: "unclear"}
found = tastes.measure_tastes(city)
chapter.table(("Channel", "Verdict", "Why"), [(t.channel, SAID[t.direction], t.reason) for t in found])

# %% [markdown]
# ## How often is each procedure wrong?
#
# We score the verdicts in {glue:text}`taxi.verdicts.cities` simulated cities, of six kinds, with 3 to 500
# taxis and five days each. In a third the drivers are indifferent. In the rest they have two tastes, and each
# has the paper's sign three times in four. A verdict is *false* if it is firm and is not the planted truth,
# so "no effect" for a real taste is false too. The kinds turn one dial or two from the defaults: passengers
# *unshared* or fully *shared*, a strong *hidden* field, channels that go together as *downtown*,
# *far-sighted* drivers who look five cells ahead, and *habitual* ones.
#
# The paper reads its findings from pictures by eye, so we had to turn that into arithmetic. We train a net on
# its observation, let SpatialAM draw the ideal maps for a direction, and let SpatialRISE mark the top tenth
# of their cells. What SpatialAM added there counts for a channel if it lies ahead, and against it if behind.

# %% tags=["hide-input"]
benchmark = chapter.stored(verdicts.benchmark).figures
PROCEDURES = {
    "": "**Ours**",
    "choices.": "Ours, without the policy's veto",
    "count.": "Our rule, trusting the count",
    "rate.": "Our rule, trusting the rate",
    "papers_maps.": "Our rule, on the paper's maps",
    "pulls.": "Interventions on the net",
    "paper.": "The paper's, where 32 pictures agree on average",
    "two_pictures.": "The paper's, where two pictures agree",
    "random_net.": "Two pictures of an untrained net",
    "repeat.": "Repeat the paper's findings, without looking",
}
SCORES = {
    "false": "False verdicts",
    "false_of_firm": "False, of the firm ones",
    "found": "Tastes found",
    "cleared": "Indifference shown",
}
chapter.table(
    ("Procedure", *SCORES.values()),
    [
        (label, *(quote(benchmark, f"taxi.verdicts.{name}{score}", ".1%") for score in SCORES))
        for name, label in PROCEDURES.items()
    ],
)
chapter.say(
    "The last two columns are for fleets of 100 taxis or more. Brackets hold 95% intervals over cities."
)

figure, (wrong, right) = plt.subplots(1, 2, figsize=(8, 3), width_ratios=(3, 2))
kinds = {kind: kind.replace("_", "-\n") for kind in cities.KINDS}
for axes, score, groups in ((wrong, "false", kinds), (right, "found", {c: c for c in taxi.TRAFFIC})):
    for shift, (name, label) in zip((-0.2, 0.2), (("", "ours"), ("paper.", "the paper's")), strict=True):
        shares = [benchmark[f"taxi.verdicts.{name}{score}.{group}"] for group in groups]
        bars = axes.bar(np.arange(len(groups)) + shift, shares, 0.4, label=label)
        axes.bar_label(bars, fmt="{:.0%}", fontsize=7)
    axes.set_xticks(range(len(groups)), groups.values(), fontsize=8)
    axes.yaxis.set_major_formatter("{x:.0%}")
wrong.set_title("false verdicts, by kind of city")
right.set_title("tastes found, by channel")
figure.legend(*wrong.get_legend_handles_labels(), loc="outside lower center", ncols=2)
chapter.show(
    figure,
    "**Our verdicts are seldom false in any kind of city, at the price of often missing a taste for "
    "pickups.** The paper's procedure here reads 32 pictures in each simulated city.",
    alt="Two bar charts. On the left our bars are near zero and the paper's are tall. On the right ours are "
    "tall for all channels but pickups.",
)

# %% [markdown]
# Of our verdicts {glue:text}`taxi.verdicts.false:.1%` are false, and
# {glue:text}`taxi.verdicts.false.worst_kind:.1%` in the worst kind of city. With 100 taxis or more we find
# {glue:text}`taxi.verdicts.found:.0%` of the true tastes. Neither figure means much alone. Saying "unclear"
# is never false, and we say it of every fleet under ten taxis. Repeating the paper finds
# {glue:text}`taxi.verdicts.repeat.found:.0%` without looking, since most planted tastes are the paper's.
#
# The rows between show where the gain comes from. It is not the choice model: on the paper's maps, that is
# wrong as often as interventions on the net. It is asking two measures with opposite errors to agree, since
# either alone is wrong about a fifth of the time. The policy's veto prevented no false verdict here, and
# withheld a few true ones. The paper's pictures also miss most tastes but that for pickups. One likely
# cause is that SpatialRISE as published buries what lowers an output ({doc}`06_ground_truth`). Interventions
# on the same net are the kinder reading of the paper's idea.
#
# **The price is pickups.** We find only {glue:text}`taxi.verdicts.found.pickups:.0%` of those tastes. Where
# rivals share passengers, drivers who follow demand crowd the good cells until the rate no longer shows it.
# Their traces then look like those of drivers who follow something else in a city with less sharing. More
# traces cannot tell the two apart, and "unclear" is the true answer.
#
# ## A test on real surprises
#
# A map of the usual week is always open to one doubt: drivers may follow something else that keeps the same
# hours. A *surprise* is new that day, so no habit can hold it. Do San Francisco's drivers turn toward
# pickups that are unusual for the place and hour?
#
# For each of {glue:text}`taxi.surprise.moves:,` moves, we count the pickups by *other* cabs in the last half
# hour, within two cells in each direction. The surprise is that count less the usual one, over its standard
# deviation. It enters a conditional logit beside habit and two placebos: the same for the *next* half hour,
# and for another day. To learn how to read the result, we run it on three simulated fleets too.

# %% tags=["hide-input"]
real = chapter.stored(surprises.surprises).figures
simulated = chapter.stored(surprises.simulated_surprises).figures
fleets = {
    "simulated.indifferent.": "simulated:\nindifferent",
    "simulated.responding.": "simulated: respond\nto recent pickups",
    "simulated.informed.": "simulated: know\nthe true demand",
    "": "San Francisco",
}
windows = {"past": "last half hour", "future": "next half hour", "other_day": "another day"}
figure, axes = plt.subplots(figsize=(8, 3))
axes.set_prop_cycle(color=[style.BLUE, style.ORANGE, style.GREY])
charts.draw_estimates(axes, real | simulated, "taxi.surprise.{group}{series}", fleets, windows)
axes.axhline(0, color="k", linewidth=0.8)
axes.set_ylabel("log odds for a unit of surprise")
axes.legend(loc="upper left")
chapter.show(
    figure,
    "**Real drivers turn a little toward unusual pickups, and more to the past than to the future.** "
    "Whiskers are 95% intervals over days.",
    alt="Four groups of three bars. San Francisco's are a small bar for the past, a smaller one for the "
    "future, and none for another day.",
)

# %% [markdown]
# A unit of surprise raises the log odds of a direction by {glue:text}`taxi.surprise.past:.3f`
# ({glue:text}`taxi.surprise.past.low:.3f` to {glue:text}`taxi.surprise.past.high:.3f`). Another day's
# surprises do nothing, as they should. The next half hour's are not nothing, at
# {glue:text}`taxi.surprise.future:.3f`, so part of the response is to events that last, and that drivers know
# of in other ways. But the past leads the future by {glue:text}`taxi.surprise.lead:.3f`
# ({glue:text}`taxi.surprise.lead.low:.3f` to {glue:text}`taxi.surprise.lead.high:.3f`), and in simulation
# only drivers who respond to the pickups show such a lead. This is our best evidence for the paper's first
# finding. It does not say whether drivers learn of the pickups by sight, by radio or from a dispatcher.
#
# ## Try to prove it wrong
#
# **Did we tune on the test?** The rule's thresholds and measures were chosen on other simulated cities, of
# the same kinds. One choice also drew on San Francisco. We judge the whole window and not its outer ring
# alone, which did equally well in simulation, because verdicts on the outer ring changed with small changes
# to how the traces were prepared. The test cities were fixed beforehand, and run once.
#
# **Is the simulator kind to us?** In some ways, yes. Its drivers choose by a softmax, as our model assumes,
# and its days are alike. The test cities all have full feedback, so their fares ignore vacant taxis; the
# explorer shows what happens otherwise. And their hidden field is independent of the channels.
# A hidden cause that *keeps
# step* with a map, such as bars that close as the pickups peak, would pass for a taste under any rule. So
# "drivers head toward pickups" means that their choices follow the demand. It does not say what they have
# in mind.
#
# So when do explanations recover what people want? When the input is not made by the people's own choices,
# when it changes while their habits do not, and when there are enough independent places to tell a taste
# from a coincidence.

# %% [markdown]
# ## Where we depart from the paper
#
# - **Verdicts about drivers rest on their choices**, and the policy can only withhold one. The paper reads
#   them from the policy.
# - **Channels are measured in several ways**, none of which counts vacant taxis as traffic.
# - **The paper's reading of pictures is automated** here, as described above. Its authors read by eye.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: when the rate turns against a true taste
# :label: taxi-rate-flips
#
# Drivers do like demand, so that vacant taxis gather as $V \propto D^k$ with $k > 0$. Use
# {eq}`taxi-bracket` to find when the rate still rises with $D$. What do the taxis earn in each cell at the
# point where it stops?
# ```
#
# ```{solution-start} taxi-rate-flips
# :class: dropdown
# ```
#
# The log of the rate is $(1 - sk) \log D$, so it rises with demand only while $sk < 1$. At $sk = 1$ a vacant
# minute earns the same everywhere: drivers have followed the passengers until no cell is better than
# another. Ecologists call this the ideal free distribution. A fleet that is good at its job erases the
# evidence of its own taste.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: one place's taste
# :label: taxi-newton-code
#
# Write `newton_step(y, x)`, which is {eq}`taxi-newton-step` for one cell and heading, one map, and $z = x$.
# Both arrays have a row for each period and a column for each direction.
# ```
#
# ```{solution-start} taxi-newton-code
# :class: dropdown
# ```


# %% tags=["solution"]
def newton_step(y, x):
    """The taste after one Newton step from zero, for counts y (periods, 8) and a map x (periods, 8)."""
    n, p = y.sum(1), y.sum(0) / y.sum()
    x = x - (x @ p)[:, None]
    x = x - n @ x / n.sum()
    return (y * x).sum() / (np.outer(n, p) * x**2).sum()


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
check(newton_step)

# %% [markdown]
# ```{exercise} Interpret: a better map
# :label: taxi-better-map
#
# A ride-hailing firm logs every request, served or not. Which term of {eq}`taxi-bracket` does that remove?
# How could its map still record the drivers' choices?
# ```
#
# ```{solution-start} taxi-better-map
# :class: dropdown
# ```
#
# Requests measure $D$ itself, so the term in $V$ goes, and with it the need for two measures. Give them to
# `xgail run` as a layer. But people who see no car nearby may never ask for one, and a price that rises
# where cars are scarce puts some off. Both bring $V$ back in.
#
# ```{solution-end}
# ```
