# %% [markdown]
# # SpatialAM: the ideal view
#
# What would the streets have to look like for a driver to be *sure* to go one way? A network can be asked
# exactly that. Slide the weight below to trade certainty against realism, and see what it answers.

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import torch

from xgail_lib import explain, taxi
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.claims import quote
from xgail_lib.course.studies.taxi import maximising
from xgail_lib.exercises import check
from xgail_lib.taxi.explaining.examples import examples
from xgail_lib.viz import explorers, maps

chapter = Chapter(profile, device, budget)
city = taxi.load_city()
observe = taxi.Observer(city, chapter.device)
strategy = taxi.load_strategy(name="paper-observation", city=city, device=chapter.device)
explorers.realness()

# %% [markdown]
# **You will learn** how to optimise a network's input instead of its weights, why that needs a regulariser,
# and why a realistic-looking answer can still mislead.
#
# **You need** the policy and reward nets, from {doc}`02_learning_the_strategy`.
#
# **It takes** about 45 minutes to study, and under a minute to run.
#
# ## Climb the input
#
# **Activation maximisation** (AM) freezes the weights and follows the gradient of one output,
# $\pi(a \mid O)$, with respect to the observation $O$. Left alone, it finds static. The usual cure is to
# penalise the L1 or the L2 norm of $O$. These are the paper's baselines, its eq. 12 and 13, and it gives both
# a weight of 0.05:
#
# $$
# \max_O \ \pi(a \mid O) - 0.05\, \lVert O \rVert_1, \qquad
# \max_O \ \pi(a \mid O) - 0.05\, \lVert O \rVert_2.
# $$ (taxi-norms)
#
# But a norm pulls toward an empty city. **SpatialAM** pulls toward $\bar O$, the mean observation at the
# same place. Over the $n$ entries of the traffic maps, the paper's eq. 6 and 7 are
#
# $$
# \text{Realness}(O) = -\frac{1}{n} \sum_i (O_i - \bar O_i)^2,
# $$ (taxi-realness)
#
# $$
# O^*(a) = \arg\max_{O \in [0, 1]^n} \ \pi(a \mid O) + \lambda \cdot \text{Realness}(O).
# $$ (taxi-am)
#
# The search is Adam, uphill, with steps that shrink to nothing. Only the `free` entries move, and they stay
# within $[0, 1]$.


# %%
def realness(x, mean):
    return -(x - mean).square().mean()


def spatial_am(output, mean, weight, free=True, steps=200):
    """`output` takes maps shaped like `mean`, and gives one number."""
    x = mean.clone().requires_grad_()
    optimiser = torch.optim.Adam([x], lr=0.05, betas=(0.9, 0.9), maximize=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        optimiser.zero_grad()
        (output(x) + weight * realness(x, mean)).backward()
        x.grad *= free
        optimiser.step()
        schedule.step()
        x.data.clamp_(0, 1)
    return x.detach()


# %% [markdown]
# ## A model whose answer we know
#
# If the output is linear, $\sum_i w_i O_i$, then {eq}`taxi-am` is a parabola in each entry, and peaks at
# $O_i = \bar O_i + n w_i / 2\lambda$. Take a 2 × 2 map and $\lambda = 20$, so that each entry should move
# by a tenth of its weight. `explain.spatial_am` is the same search in one call, for many problems at once.

# %%
w, half = torch.tensor([[1.0, -2.0], [0.0, 3.0]]), torch.full((1, 2, 2), 0.5)
ours = spatial_am(lambda x: (x * w).sum(), half, weight=20)
theirs = explain.spatial_am(lambda x: (x * w).sum((2, 3)), half, target=0, weight=20).observation

assert np.allclose(ours, half + w / 10, atol=0.005) and np.allclose(ours, theirs, atol=0.005)
ours.numpy().round(2)

# %% [markdown]
# ## In San Francisco
#
# From here on, `city` and `observe` are the shipped San Francisco and its observations. `strategy` holds the
# two nets of the `paper-observation` preset, which see what the paper's see: place, time and maps, and no
# heading. Our examples follow a rule, so that we cannot pick flattering ones. The first is the named place
# with the most moves, on a weekday at 18:50, and the direction that drivers most often take there. Behind
# each picture stands a figure over 100 test states, each with the direction that the policy finds likeliest.

# %%
place, state, action = examples(city)[0]
context, usual = observe.mean(state).split([1, 4])  # channel 0 is not a map, and stays as it is
on_streets = torch.as_tensor(observe.valid(state), device=usual.device)


def chance(x):
    return strategy.policy(torch.cat([context, x])[None])[0, action]


ours = spatial_am(chance, usual, weight=98, free=on_streets)
ideal = taxi.ideal_traffic(strategy.policy, observe, state, action, weight=98, ease_in=0)

assert abs(chance(ours) - ideal.output) < 0.1  # the problem is not convex, so they may climb other peaks
print(f"{place}, heading {taxi.ACTIONS[action]}: probability {chance(usual):.2f} at the mean")
print(f"and {ideal.output:.1f} at the ideal view")

# %% [markdown]
# By default the library adds one thing. It *eases the penalty in* over the first quarter of the steps,
# because an unlikely action has so flat a slope that the full penalty would pin the search to the mean.
# Here is its answer beside those of plain AM and of {eq}`taxi-norms`, each started from an empty map, as
# in the paper.

# %% tags=["hide-input"]
METHODS = {"plain": "plain AM", "l1": "L1", "l2": "L2", "spatial": "SpatialAM"}
WEIGHTS = {"l1": ", weight 0.05", "l2": ", weight 0.05", "spatial": ", weight 98"}
views = {"real": observe(state).cpu().numpy()}
for name, label in METHODS.items():
    views[label] = taxi.ideal_traffic(
        strategy.policy, observe, state, action, **maximising.METHODS[name]
    ).observation
figure, (panels,) = maps.channel_grid([""], titles=list(views), extra=0.75)
for axes, seen in zip(panels, views.values(), strict=True):
    image = maps.draw_window(axes, observe, state, seen[2], action=action, vmin=0, vmax=1)
    axes.set_xlabel(f"I = {explain.morans_i(seen[2], valid=observe.valid(state)):z.1f}")
maps.unit_bar(image, panels, observe, channel=2, shrink=0.4)
chapter.show(
    figure,
    f"**Only SpatialAM's answer looks like a city** (the paper's Fig. 4). Traffic volume round {place}; the "
    "arrow is the target action. Moran's I is near 1 for a smooth map and near 0 for static.",
    alt="Five small maps. The first and the last are smooth and alike; the others are speckled or empty.",
)
smooth = chapter.stored(maximising.smoothness).figures
chapter.table(
    ("100 states, with 95% intervals", "Moran's I of volume", "Probability of the action"),
    [
        (
            label + WEIGHTS.get(name, ""),
            *(quote(smooth, f"taxi.am.{name}.{measure}", ".2f") for measure in ("morans_i", "output")),
        )
        for name, label in ({"real": "real"} | METHODS).items()
    ],
)

# %% [markdown]
# ## The weight
#
# The paper's Fig. 7a shows that the ascent climbs steadily.

# %% tags=["hide-input"]
ascents = taxi.ideal_traffic(
    strategy.policy, observe, state, action, weight=[1, 20, 98], steps=400, **maximising.PAPER_ASCENT
)
chapter.stored(maximising.convergence)
figure, axes = plt.subplots(figsize=(5, 2.4))
for history, weight, dashes in zip(ascents.history, (1, 20, 98), (":", "--", "-"), strict=True):
    axes.plot(history, "k", linestyle=dashes, label=f"λ = {weight}")
axes.set(xlabel="step", ylabel="objective", ylim=(-3, 1.2))
axes.legend()
chapter.show(
    figure,
    "**The paper's ascent rises steadily** (its Fig. 7a). From an empty map, at our example.",
    alt="Three curves that rise and level off; those with a larger weight start lower.",
)

# %% [markdown]
# That holds: over 100 states the largest dip averages {glue:text}`taxi.am.largest_dip:.2%` of the whole
# climb. With all eight directions as targets, 2,000 of the paper's steps reach a mean objective of
# {glue:text}`taxi.am.paper_objective:.2f`, and 200 of ours reach {glue:text}`taxi.am.objective:.2f`. Without
# the easing, {glue:text}`taxi.am.stalled_without_easing:.0%` of our searches stall.
#
# Its Fig. 7b says that a large $\lambda$ makes all three methods realistic, and that SpatialAM's answer is
# then the most probable. The text can be read in two ways:
#
# 1. $\lambda$ takes the place of the 0.05 in {eq}`taxi-norms`. This is how eq. 12 and 13 are printed.
# 2. The norms keep their 0.05, and $\lambda \cdot \text{Realness}$ is added to both. Only under this reading
#    could all three become realistic, as the paper reports that they do.

# %% tags=["hide-input"]
readings = {
    "1: λ weighs the norm": (maximising.WEIGHTS, chapter.stored(maximising.trade_off)),
    "2: realness is added": (maximising.PAPER_WEIGHTS, chapter.stored(maximising.added_realness)),
}
chapter.stored(maximising.equal_realness)
figure, panels = plt.subplots(2, 2, figsize=(8, 4.4), sharex="col", sharey="row")
for (outputs, distances), (title, (weights, sweep)) in zip(panels.T, readings.items(), strict=True):
    for (name, (output, real)), marks in zip(sweep.details.items(), ("o-", "s--", "x:"), strict=True):
        outputs.semilogx(weights, output, marks, markersize=4, label=METHODS[name])
        distances.loglog(weights, np.negative(real), marks, markersize=4)
    outputs.set(title=f"reading {title}", ylim=(-0.03, 1.05))
    distances.set_xlabel("weight λ")
panels[0, 0].set_ylabel("probability of the action")
panels[1, 0].set_ylabel("−realness\n(lower is more real)")
panels[0, 0].legend(loc="lower left")
chapter.show(
    figure,
    "**Whether SpatialAM wins depends on the reading** (the paper's Fig. 7b). Means over 100 states.",
    alt="Probability, and distance from the mean, against the weight. On the left only SpatialAM becomes "
    "realistic. On the right L2 does too, and its probability lies on SpatialAM's.",
)

# %% [markdown]
# **Under the first reading, SpatialAM wins.** It keeps a probability of
# {glue:text}`taxi.am.spatial.output_at_100:.2f` at $\lambda = 100$, where L2 has fallen to
# {glue:text}`taxi.am.l2.output_at_100:.2f`. No weight makes L1 or L2 realistic, because they head for an
# empty map. Drawn straight toward the mean until it is as real as SpatialAM's, L2's answer is left with
# {glue:text}`taxi.am.equally_real.l2:.2f`, which is no better than a real view.
#
# **Under the second, L2 ties with it.** At $\lambda = 100$ their probabilities are
# {glue:text}`taxi.am.added.l2.output_at_100:.3f` and {glue:text}`taxi.am.added.spatial.output_at_100:.3f`,
# and their realness is {glue:text}`taxi.am.added.l2.realness_at_100:.4f` and
# {glue:text}`taxi.am.added.spatial.realness_at_100:.4f`. L1 stays less real, at
# {glue:text}`taxi.am.added.l1.realness_at_100:.4f`. So one reading bears out one half of the paper's claim,
# and the other comes nearer to the other half. We count both halves as inconclusive. Under either reading,
# it is the realness term that does the work.
#
# ## The time of day
#
# The paper's SpatialAM also generates the time of day, and its first finding leans on that: the ideal view
# falls in the evening rush (its section 6.2.3). `taxi.ideal_moment` solves {eq}`taxi-am` at each hour of the
# day, and keeps the best.

# %%
moment, timed = taxi.ideal_moment(strategy.policy, observe, state, action)
print(f"probability {timed.output:.1f}")  # and `city.clock(moment)` is the time
times = chapter.stored(maximising.ideal_time)
# %% [markdown]
# Over 60 states, with 12 times to choose from, the free time adds only {glue:text}`taxi.am.time.gain:.2f` to
# the probability. But the time itself means something. On held-out days, drivers really do take that
# direction more often round that time than over the whole day, by {glue:text}`taxi.am.time.lift:.1%` of their
# moves ({glue:text}`taxi.am.time.lift.low:.1%` to {glue:text}`taxi.am.time.lift.high:.1%`). A net trained
# from another seed picks the same time in {glue:text}`taxi.am.time.same_time:.0%` of the states, where chance
# would give {glue:text}`taxi.am.time.same_by_chance:.0%`. This part of the paper's method holds up.
#
# ## Better than any real view
#
# The paper's Table 1 compares SpatialAM's probability with the best that any real state reaches. We search
# every slot of the week at the same place.

# %% tags=["hide-input"]
best_states, best = maximising.best_real_states(strategy.policy, observe, state)
rewarded = taxi.ideal_traffic(strategy.reward, observe, state, action)
rows = {
    f"best real: π = {best[action]:.2f}": observe(best_states[action]),
    f"policy's ideal: π = {ideal.output:.2f}": ideal.observation,
    f"reward's ideal: R = {rewarded.output:.2f}": rewarded.observation,
}
figure, panels = maps.channel_grid(list(rows), extra=0.7)
for index, (row, seen) in enumerate(zip(panels, rows.values(), strict=True)):
    maps.draw_traffic(row, observe, state, seen, action=action, bars=index == 2, names=3 * (index == 0))
chapter.show(
    figure,
    f"**The best real view at {place}, and the ideal views of both nets.** They look much alike, yet the "
    "policy is far surer of the synthetic one.",
    alt="Three rows of four maps. The second and third rows are slightly grainy versions of the first.",
)
gaps = chapter.stored(maximising.gap_to_real).figures
chapter.table(
    ("Gap to the best real state", "Mean", "Largest direction", "Smallest direction"),
    [
        ("The paper, in Shenzhen", 0.2882, 0.3885, 0.1113),
        (
            "Ours: 100 places × 8 directions",
            *(quote(gaps, f"taxi.am.gap{end}") for end in ("", "_max", "_min")),
        ),
    ],
)

# %% [markdown]
# ## Try to prove it wrong
#
# The paper counts this gap as a success, and ours is over twice as large. But think what it means.
# A view that can hardly be told from the average makes the network fairly sure of a move that drivers
# there make a fraction of the time. Where does that come from? Subtract the mean, and look at what
# SpatialAM *added*.

# %% tags=["hide-input"]
mean = observe.mean(state).cpu().numpy()
figure, panels = maps.channel_grid(["policy", "reward"], extra=-0.2)
added = np.concatenate([(each.observation - mean)[1:] for each in (ideal, rewarded)])
maps.draw_signed(panels.ravel(), observe, state, added, "ideal minus mean (scaled units)", action=action)
chapter.show(
    figure,
    "**What SpatialAM adds is speckle.** Red cells were raised and blue ones lowered.",
    alt="Eight maps of scattered red and blue cells, strongest near the driver, with no smooth regions.",
)

# %% [markdown]
# This test is ours, and not one that the paper claims to pass. Over 100 states, the added part has a Moran's
# I of {glue:text}`taxi.am.spatial.added_morans_i:.2f` ({glue:text}`taxi.am.spatial.added_morans_i.low:.2f`
# to {glue:text}`taxi.am.spatial.added_morans_i.high:.2f`). It has no smoothness at all. Nothing in
# {eq}`taxi-realness` mentions neighbours, and the answer looks like a city only because the mean does. What
# moves the network is a faint, high-frequency pattern that no street ever shows, much like an adversarial
# example in vision.
#
# So never read $O^*$ itself: its hotspots are the ordinary hotspots of the place, whatever the action. Read
# $O^* - \bar O$, average it over many places, and confirm what it suggests by a direct test, as
# {doc}`05_retesting_the_findings` does.

# %% [markdown]
# ## Where we depart from the paper
#
# - **Entries stay within [0, 1]**, and unreachable cells stay empty.
# - **By default the search starts at the mean, takes larger steps, and eases the weight in.** The
#   comparisons of methods start from an empty map, as in the paper.
# - **Even "the paper's ascent" uses our Adam**, whose steps shrink and whose second moment forgets quickly.
#   That may help it to rise steadily.
# - **The problem is not convex**, so another processor may find another pattern, and now and then a clearly
#   worse one. Trust the averages and not the single cells.
# - **We search the time of day on a grid**, and elsewhere hold it fixed. Our time is six sines and cosines,
#   which a gradient would lead to values that no clock shows.
# - **Table 1 searches the real states of the same place.** The paper does not say which it searched.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: how much can a small change buy?
# :label: taxi-am-gain
#
# For the linear model, and ignoring the bounds, show that SpatialAM raises the output by
# $n \lVert w \rVert^2 / 2\lambda$. If every $|w_i|$ is the same and the realness is held fixed, how does
# the gain grow with $n$?
# ```
#
# ```{solution-start} taxi-am-gain
# :class: dropdown
# ```
#
# The change is $\delta = n w / 2\lambda$, so the gain is $w \cdot \delta = n \lVert w \rVert^2 / 2\lambda$.
# At a realness of $-\varepsilon^2$ every entry moves by $\varepsilon$, and the gain is $n |w| \varepsilon$.
# With 900 entries, changes too small to see add up to a large one. That is why a small mean squared
# distance is a weak promise.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: Moran's I
# :label: taxi-moran
#
# With $z$ the map less its mean, $n$ cells, and $P$ ordered pairs $(i, j)$ of cells that touch at a side or
# corner, $I = \frac{n}{P} \sum_{(i, j)} z_i z_j \big/ \sum_i z_i^2$. Write `moran(values)`.
# ```
#
# ```{solution-start} taxi-moran
# :class: dropdown
# ```


# %% tags=["solution"]
def moran(values):
    """Moran's I of a map (H, W), with eight neighbours."""
    z = (values - values.mean()).ravel()
    cells = np.argwhere(np.ones(values.shape))
    touching = np.abs(cells[:, None] - cells).max(-1) == 1
    return len(z) / touching.sum() * (z @ touching @ z) / (z @ z)


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
check(moran)

# %% [markdown]
# ```{exercise} Interpret: a story from one map
# :label: taxi-am-story
#
# The ideal view for "go west" at Montgomery Station shows many pickups to the west. A reader concludes that
# pickups draw drivers west. What one picture would you ask to see first?
# ```
#
# ```{solution-start} taxi-am-story
# :class: dropdown
# ```
#
# The ideal view for "go east" at the same place. It shows the same pickups, because both views are the mean
# plus a little speckle. A feature that appears whatever the target is cannot explain the target.
#
# ```{solution-end}
# ```
