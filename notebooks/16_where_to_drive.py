# %% [markdown]
# # Where to drive
#
# xGAIL draws out what drivers know, so that others can use it. But a policy that imitates the fleet can only
# say what drivers do. A driver with an empty taxi asks something else: where should I go, and how much sooner
# will I find a fare? And a researcher asks how anybody could know, when no taxi ever followed the advice.

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np

from xgail_lib import taxi
from xgail_lib.course import charts
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.studies.taxi import advice, advice_trials
from xgail_lib.exercises import check
from xgail_lib.taxi.advising import adviser as rules
from xgail_lib.taxi.advising.counts import ANY_HEADING, period_of
from xgail_lib.taxi.advising.evaluation import MOST_WEIGHT, RealSearches
from xgail_lib.taxi.advising.model import NO_ADVICE
from xgail_lib.viz import advice as pictures
from xgail_lib.viz import explorers

chapter = Chapter(profile, device, budget)
chapter.quote({"advice.least_share": rules.LEAST_SHARE, "advice.least_moves": rules.LEAST_MOVES})
chapter.quote({"advice.most_weight": MOST_WEIGHT})
explorers.advice()

# %% [markdown]
# **Click the map to drop a taxi.** The line is the way that the advice most likely leads it. The darker a
# cell, the longer the fleet needs from there. Try the airport in the morning and in the evening.
#
# **You will learn** how to get advice from GPS traces by value iteration, how to estimate its worth from
# searches that did not follow it, what is left when everybody follows it, and what the best drivers do.
#
# **You need** the cells and searches of {doc}`01_gps_to_decisions`. There is no neural network here.
#
# **It takes** about 45 minutes to study, and under a minute to run.
#
# ## Minutes to a fare
#
# Cut each search into *visits*, one for each cell that the taxi passes through. A visit's state is its cell
# $c$ and its heading $h$, the direction in which the taxi came. The taxi stays $t(c, h)$ minutes, and finds
# a fare with chance $f(c, h)$. Otherwise it leaves in one of eight directions $a$, which a policy $\pi$
# chooses, and lands in a cell $c'$ with heading $a$. So the expected minutes to a fare are
#
# $$
# \begin{aligned}
# V^\pi(c, h) &= t(c, h) + \big(1 - f(c, h)\big) \sum_a \pi(a \mid c, h)\, Q^\pi(c, a), \\
# Q^\pi(c, a) &= \sum_{c'} P(c' \mid c, a)\, V^\pi(c', a).
# \end{aligned}
# $$ (advice-bellman)
#
# A policy chooses directions and nothing else. Red lights and drivers' breaks stay in $t$, so no policy gets
# credit for skipping them. The best policy takes, of the directions $A(c, h)$ that we allow, the one with the
# smallest $Q$:
#
# $$
# V^*(c, h) = t(c, h) + \big(1 - f(c, h)\big) \min_{a \in A(c, h)} Q^*(c, a).
# $$ (advice-optimal)
#
# **Value iteration** starts from any $V$ and applies the right-hand side until nothing changes. Where no move
# is allowed, the taxi drives as the fleet does, by the policy $\mu$. With none allowed anywhere, the same
# loop therefore solves {eq}`advice-bellman` for the fleet.


# %%
def value_iteration(t, f, mu, P, allowed):
    """V (cells, headings) and the best directions. P takes each (cell, direction) to the next such pair."""
    cells, _, directions = mu.shape
    has_advice = allowed.any(-1)
    V = t
    while True:
        Q = (P @ V[:, :directions].ravel()).reshape(cells, 1, directions)
        options = np.where(allowed, Q, np.inf)
        onward = np.where(has_advice, options.min(-1), (mu * Q).sum(-1))
        V, before = t + (1 - f) * onward, V
        if np.abs(V - before).max() < 1e-4:
            return V, np.where(has_advice, options.argmin(-1), NO_ADVICE)


# %% [markdown]
# ### A town with a known answer
#
# Take two cells and two directions, each of which leads to one of the cells. Every visit takes a minute. A
# visit to the suburb finds a fare one time in ten, and a visit to the station one time in two. A taxi that
# keeps to the station needs $1 / 0.5 = 2$ minutes. From the suburb it needs $1 + 0.9 \times 2 = 2.8$.

# %%
t = np.ones((2, 2))
f = np.array([[0.1, 0.1], [0.5, 0.5]])  # the suburb and the station, for either heading
mu = np.full((2, 2, 2), 0.5)  # the fleet tosses a coin
P = np.zeros((4, 4))
P[[0, 2], 0] = 1  # direction 0 leads to the suburb
P[[1, 3], 3] = 1  # and direction 1 to the station

fleet, _ = value_iteration(t, f, mu, P, allowed=np.zeros((2, 2, 2), bool))
best, directions = value_iteration(t, f, mu, P, allowed=np.ones((2, 2, 2), bool))
assert np.allclose(best[:, 0], [2.8, 2.0], atol=1e-3) and (directions == 1).all()
print(f"From the suburb: {fleet[0, 0]:.1f} minutes by the coin, and {best[0, 0]:.1f} with the advice.")

# %% [markdown]
# ## San Francisco
#
# The library counts $t$, $f$, $\mu$ and $P$ on the training days, for each four hours of weekdays and of
# weekends. Real traces need four precautions.
#
# - **Few visits.** Each table is shrunk toward a coarser one, which ignores the hour or the heading.
# - **Searches that break off.** A shift ends or the signal is lost, so we never see the fare. Such a search
#   is *censored*: its minutes count, but it is no evidence that the taxi failed. Many of these taxis are on
#   their way home, so $\mu$ weighs each move by the chance that its search ends in a fare.
# - **Queues.** A long stop is usually a break, and is left out. If a fare follows close by, it was a queue,
#   and it counts. Otherwise the airport would look quick.
# - **Moves that nobody makes.** A minimum seeks out every lucky estimate, and knows nothing of one-way
#   streets. So we allow a move only if {glue:text}`advice.least_share:.0%` of the taxis that came the same
#   way made it, and at least {glue:text}`advice.least_moves:.0f` of them.
#
# Here is our loop on weekday evenings, and then the library's one call.

# %%
city = taxi.load_city()
adviser = rules.adviser_for(city)
state = city.state_at("Glen Park Station", "18:50")
cell, period = city.space.cell(state), period_of(city, state)
plan = adviser.plan(period)
model = plan.model

allowed = (model.fleet >= 0.05) & (adviser.train.week.exits[..., :8] >= 10)
tables = model.dwell, model.fare, model.fleet, model.landing
usual, _ = value_iteration(*tables, allowed=np.zeros_like(allowed))
promised, directions = value_iteration(*tables, allowed=allowed)

told = taxi.advise(city, state)
assert taxi.ACTIONS[directions[cell, ANY_HEADING]] == told.direction
assert abs(usual[cell, ANY_HEADING] - told.usual_minutes) < 0.05
assert np.mean(directions == plan.directions) > 0.99  # the library stops sooner, so near ties may differ
chapter.say(
    f"Value iteration promises {promised[cell, ANY_HEADING]:.1f} minutes. The library says:\n\n> "
    + told.text.replace("\n", " ")
)

# %% tags=["hide-input"]
others = [
    taxi.advise(city, city.state_at(name, "18:50")) for name in ("Golden Gate Park", "Bayshore Station")
]
chapter.show(
    pictures.plot_advice_map(city, state, [told, *others]),
    "**Advice is worth most where fares are scarce.** On the left are the fleet's minutes, with the advised "
    "routes from Glen Park (1), Golden Gate Park (2) and Bayshore (3). On the right is each cell's "
    "direction. Blank cells had too few searches to support any move.",
    alt="Two maps. Minutes to a fare rise from downtown to the south, and arrows lead north.",
)

# %% [markdown]
# The library expects a longer search than value iteration promises. The next section says why.
#
# ## Would it really save that much?
#
# A model flatters the moves that it picked, since it picked them for looking good. It also assumes that a
# cell and a heading are all that matter. We want an estimate that leans on real searches instead, from days
# that the advice never saw. That is **off-policy evaluation**.
#
# For every real move on a test day, we know how long that taxi went on seeking. Let $G(c, h, a)$ be the mean
# of that time after leaving in direction $a$, and $G(c, h)$ its mean over all directions. A censored search
# is charged one more average search. The *performance difference lemma* of Kakade and Langford says that a
# policy saves the sum of its one-move gains:
#
# $$
# \text{minutes saved} = \sum_{c, h} m^\pi(c, h) \Big[ G(c, h) - \sum_a \pi(a \mid c, h)\, G(c, h, a) \Big].
# $$ (advice-lemma)
#
# Only $m^\pi$, the number of moves that the policy makes from each state, comes from the model. We let no
# real move stand for more than {glue:text}`advice.most_weight:.0f` of the policy's, so a move that no test
# taxi made gets no credit.

# %%
test = adviser.held_out
rows = test.exits(period)  # sums over real visits: by cell, heading, exit, day and ending
moved = rows["exit"] < 8
where = rows["cell"][moved], rows["heading"][moved], rows["exit"][moved]

real = RealSearches(test, period)
remaining = rows["steps"] * city.step / 60 + rows["broken"] * rows["visits"] * real.minutes_per_fare
n, minutes = np.zeros((2, *model.fleet.shape))
np.add.at(n, where, rows["visits"][moved])
np.add.at(minutes, where, remaining[moved])
G_a = minutes / np.maximum(n, 1)
G = minutes.sum(-1, keepdims=True) / np.maximum(n.sum(-1, keepdims=True), 1)

starts = test.starts(period)
m = model.expected_visits(plan.policy, starts) * (1 - model.fare)
moves = m[..., None] * plan.policy
saved = np.sum(np.minimum(moves, MOST_WEIGHT * n) * (G - G_a))

assert np.isclose(saved, real.minutes_saved(moves)[0])
print(f"Promised for each search: {np.sum(starts * (usual - promised)) / starts.sum():.1f} minutes.")
print(f"Shown by real searches:   {saved / starts.sum():.1f} minutes.")

# %% [markdown]
# `taxi.measure_saving(city)` adds that up over the week. Its interval comes from leaving out one test day at
# a time, since the searches of one day share its weather and events. We score four simpler kinds of advice in
# the same way, and also in a model built from the test days alone.

# %% tags=["hide-input"]
scores = chapter.recompute(advice.savings).figures
RIVALS = {
    "": "value iteration",
    "hotspot.": "head for the nearest of the five busiest cells",
    "top_fifth.": "imitate the top fifth of drivers",
    "fleet.": "imitate the fleet",
    "random.": "turn at random, among the allowed moves",
}
chapter.table(
    ["Advice", "Time saved, by real test searches", "95% interval", "In a model of the test days"],
    [
        [
            label,
            f"{scores[f'taxi.advice.{name}saved']:z.0%}",
            " to ".join(f"{scores[f'taxi.advice.{name}saved.{end}']:z.0%}" for end in ("low", "high")),
            f"{scores[f'taxi.advice.{name}saved_in_model']:z.0%}",
        ]
        for name, label in RIVALS.items()
    ],
)

# %% [markdown]
# The model that learned the advice promises {glue:text}`taxi.advice.promised:.0%`. Real searches show
# {glue:text}`taxi.advice.saved:.0%`, and that is the figure to quote. `taxi.advise` cuts every promise to the
# share that real searches bore out, which is {glue:text}`taxi.advice.borne_out:.0%` of its minutes. So
# the range beside one place's saving is the whole city's, rescaled, and is no evidence about that place.
# Imitation saves little, even of the best drivers.
#
# ## Try to prove it wrong
#
# **Is it only the taxis that were going home?** They seek long and find nothing, so any advice that avoids
# their roads looks good. With every censored search left out, the saving is still
# {glue:text}`taxi.advice.saved_if_completed:.0%` ({glue:text}`taxi.advice.saved_if_completed.low:.0%` to
# {glue:text}`taxi.advice.saved_if_completed.high:.0%`).
#
# **Is the estimator right?** In a simulated city, taxis can really follow the advice. We learn it from the
# simulated GPS logs, estimate its saving as above, and then drive the city again to see.

# %% tags=["hide-input"]
trials = chapter.stored(advice_trials.estimator).figures
WORLDS = {
    "plain": "passengers hail\nany taxi",
    "shared": "rivals share\npassengers",
    "outages": "logs with\ngaps",
    "skilled": "a fifth of drivers\nare skilled",
    "even": "even demand:\nnothing to gain",
}
KINDS = {"promised": "promised by the model", "estimated": "off-policy estimate", "true": "really saved"}
figure, axes = plt.subplots()
charts.draw_estimates(axes, trials, "taxi.advice.trial.{group}.{series}", WORLDS, KINDS)
axes.axhline(0, color="k", linewidth=0.8)
axes.set_ylabel("share of seeking time saved")
axes.yaxis.set_major_formatter("{x:.0%}")
axes.legend()
chapter.show(
    figure,
    "**The model promises a gain even where there is none, and the off-policy estimate does not.** Simulated "
    "cities; each bar is a mean over seeds, with its 95% interval.",
    alt="Bars of promised, estimated and true savings in five kinds of simulated city.",
)

# %% [markdown]
# The estimate errs low. Its interval held the truth in {glue:text}`taxi.advice.trial.covered:.0f` of
# {glue:text}`taxi.advice.trial.cities:.0f` cities, and lay above it in
# {glue:text}`taxi.advice.trial.too_high:.0f`. It falls furthest short where rivals share passengers. There
# the best cells are those that the fleet seldom visits, and moves that few taxis made get little credit.
#
# **What if everybody follows it?** The advice is for one taxi. It sends every taxi in a state the same way,
# to passengers whom they must then share. The simulator's `sharing` dial sets how far they do.

# %% tags=["hide-input"]
crowds = chapter.stored(advice_trials.crowding).figures
SHARES = {"tenth": "a tenth", "half": "half", "whole": "all"}
SHARING = {"none": "passengers hail any taxi", "some": "rivals share some", "all": "rivals share them all"}
figure, panels = plt.subplots(1, 2, sharey=True)
for axes, ending, title in zip(panels, ("", ".fleet"), ("Those who follow", "The whole fleet"), strict=True):
    charts.draw_estimates(axes, crowds, "taxi.advice.crowding.{series}.{group}" + ending, SHARES, SHARING)
    axes.axhline(0, color="k", linewidth=0.8)
    axes.set(title=title, xlabel="share of the fleet that follows")
panels[0].set_ylabel("share of seeking time saved")
panels[0].yaxis.set_major_formatter("{x:.0%}")
panels[1].legend()
chapter.show(
    figure,
    "**Where taxis compete, advice that spreads turns into a loss.** Simulated cities; means over seeds, "
    "with 95% intervals.",
    alt="Bars of time saved when a tenth, half and all of the fleet follow the advice.",
)

# %% [markdown]
# Where rivals share some passengers, followers save {glue:text}`taxi.advice.crowding.some.tenth:.0%` while
# they are a tenth of the fleet. That becomes {glue:text}`taxi.advice.crowding.some.half:.0%` when they are
# half, and {glue:text}`taxi.advice.crowding.some.whole:.0%` when all follow: a loss, since they crowd into a
# few cells and leave the others' passengers waiting. A whole fleet needs a plan that spreads it out, which
# this is not.
#
# One doubt remains that no trace can settle. Equation {eq}`advice-lemma` assumes that drivers who turned one
# way are otherwise like those who turned another. A taxi that was sent to a caller by radio is not: it finds
# its fare quickly, and another taxi on the same road would not. The traces do not mark such calls, so some of
# the saving may be theirs. Only a trial with real drivers could tell.
#
# ## What the best drivers do differently
#
# Rank the cabs by the share of their working time with a passenger. If we then measured the top fifth on the
# same days, their luck would count as skill. So we rank them on the training days and measure them on the
# others. To split their gain, we give the other cabs first the top fifth's hours, and then their cells too.
# What is left is *how* they seek.

# %%
comparison = taxi.compare_drivers(city)
chapter.say(f"> {comparison.text}")

# %% tags=["hide-input"]
chapter.recompute(advice.best_drivers)
chapter.show(
    pictures.plot_comparison(city, comparison),
    "**The best drivers' gain comes from where and how they seek, and hardly from when.** They spend less of "
    "their seeking time at the airport. The 95% intervals are over cabs, which are stored only as sums "
    "of five or more.",
    alt="A map that is red in central districts and blue at the airport, beside four bars of minutes saved.",
)

# %% [markdown]
# A fleet of equal drivers must show no gap. Of {glue:text}`taxi.drivers.alike.fleets:.0f` simulated fleets
# whose drivers were all alike, {glue:text}`taxi.drivers.alike.differ:.0f` showed one; a 95% interval allows
# one in twenty. Of {glue:text}`taxi.drivers.skilled.fleets:.0f` with a skilled fifth,
# {glue:text}`taxi.drivers.skilled.differ:.0f` did.
#
# ## Where we depart from the paper
#
# - xGAIL stops at explaining a learned policy. It gives no advice, and does not compare drivers, so none of
#   this chapter retests a claim of the paper.
# - We count minutes to a fare, not money. An airport fare is long, and may be worth its wait.
# - The thresholds were chosen on the validation days, but we saw the test days' saving twice on the way:
#   before $\mu$ left out taxis going home, and before the weights were capped. Read its interval with that in
#   mind.
#
# {doc}`../book/advice` shows how to do all this with your own fleet, and how to take the results to a GIS.
#
# ## Lab
#
# ```{exercise} Derive: the sum of one-move gains
# :label: advice-derive
#
# Write {eq}`advice-bellman` as $V^\pi = t + M_\pi V^\pi$, with one row for each state. Show that
# $V^\mu - V^\pi = (I - M_\pi)^{-1} (M_\mu - M_\pi) V^\mu$, and say which part is $m^\pi$ and which is the
# bracket of {eq}`advice-lemma`.
# ```
#
# ```{solution-start} advice-derive
# :class: dropdown
# ```
#
# Subtract the two equations, and add and subtract $M_\pi V^\mu$:
# $V^\mu - V^\pi = (M_\mu - M_\pi) V^\mu + M_\pi (V^\mu - V^\pi)$. Move the last term to the left and invert.
# Row $s$ of $(I - M_\pi)^{-1} = I + M_\pi + M_\pi^2 + \dots$ counts the visits that $\pi$ makes from $s$.
# Each entry of $(M_\mu - M_\pi) V^\mu$ is $1 - f$ times $\sum_a (\mu - \pi)\, Q^\mu$. Visits times $1 - f$
# are the moves $m^\pi$. And $Q^\mu$ is the time that the *fleet* goes on seeking, which real searches measure
# as $G$.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: minutes to a fare
# :label: advice-minutes
#
# For a fixed policy, {eq}`advice-bellman` is a linear system. Write `minutes_to_a_fare(dwell, fare, moves)`,
# where `moves[s, u]` is the chance that a taxi that leaves state `s` enters state `u`.
# ```
#
# ```{solution-start} advice-minutes
# :class: dropdown
# ```


# %% tags=["solution"]
def minutes_to_a_fare(dwell, fare, moves):
    """V (n,), from `dwell` (n,), `fare` (n,) and `moves` (n, n)."""
    return np.linalg.solve(np.eye(len(dwell)) - (1 - fare)[:, None] * moves, dwell)


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
check(minutes_to_a_fare)

# %% [markdown]
# ```{exercise} Interpret: an app for the whole fleet
# :label: advice-app
#
# A company reads that the advice saves a fifth of the seeking time, and plans to put it in every one of its
# taxis and to carry as many fares with fewer of them. What should it expect, and what should it try first?
# ```
#
# ```{solution-start} advice-app
# :class: dropdown
# ```
#
# The estimate is for one taxi among a fleet that drives as before. If the company's taxis compete mostly with
# each other, much of a follower's gain is a colleague's loss, and the simulated fleets that all followed did
# worse than before. If they compete mostly with other companies, more of it may last. It should give the
# advice to a random tenth of its drivers, compare them with the rest, and watch the rest's minutes too.
#
# ```{solution-end}
# ```
