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
from xgail_lib.explain import maximise
from xgail_lib.taxi.explaining.examples import examples
from xgail_lib.viz import explorers, maps

chapter = Chapter(profile, device, budget)
city = taxi.load_city()
observe = taxi.Observer(city, chapter.device)
strategy = taxi.load_strategy(city=city, device=chapter.device)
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
# penalise the L1 or L2 norm of $O$, but that pulls toward an empty city. **SpatialAM** pulls toward
# $\bar O$, the mean observation at the same place. Over the $n$ entries of the traffic maps, the paper's
# eq. 6 and 7 are
#
# $$
# \text{Realness}(O) = -\frac{1}{n} \sum_i (O_i - \bar O_i)^2,
# $$ (taxi-realness)
#
# $$
# O^*(a) = \arg\max_{O \in [0, 1]^n} \ \pi(a \mid O) + \lambda \cdot \text{Realness}(O).
# $$ (taxi-am)
#
# The search is Adam, with three details. It stays within $[0, 1]$. Its steps shrink to nothing. And the
# penalty is *eased in*, by `share`: an unlikely action has so flat a slope that the full penalty would pin
# the search to the mean.

# %% tags=["hide-input"]
chapter.source(maximise.realness, maximise.ascend)

# %% [markdown]
# ## A model whose answer we know
#
# If the output is linear, $\sum_i w_i O_i$, then {eq}`taxi-am` is a parabola in each entry, and peaks at
# $O_i = \bar O_i + n w_i / 2\lambda$. Take a 2 × 2 map and $\lambda = 20$, so that each entry should move
# by a tenth of its weight.

# %%
w = torch.tensor([[1.0, -2.0], [0.0, 3.0]])
found = explain.spatial_am(lambda x: (x * w).sum((2, 3)), np.full((1, 2, 2), 0.5), target=0, weight=20)
found.observation.round(2)

# %% [markdown]
# ## In San Francisco
#
# From here on, `city`, `observe` and `strategy` are the shipped San Francisco, its observations and its two
# nets. Our examples follow a rule, so that we cannot pick flattering ones. The first is the named place with
# the most moves, on a weekday at 18:50, and the direction that drivers most often take there. Behind each
# picture stands a figure over 100 test states, each with the direction that the policy finds likeliest.

# %%
place, state, action = examples(city)[0]
ideal = taxi.ideal_traffic(strategy.policy, observe, state, action)  # spatial_am, with lambda = 98
print(f"{place}, heading {taxi.ACTIONS[action]}: probability {ideal.output:.2f}")

# %% tags=["hide-input"]
METHODS = {"plain": "plain AM", "l1": "L1", "l2": "L2", "spatial": "SpatialAM"}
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
        (label, *(quote(smooth, f"taxi.am.{name}.{measure}", ".2f") for measure in ("morans_i", "output")))
        for name, label in ({"real": "real"} | METHODS).items()
    ],
)

# %% [markdown]
# ## The weight
#
# The paper's Fig. 7 makes two points: that the ascent climbs steadily, and that a large $\lambda$ makes
# every method's answer realistic while SpatialAM's stays the most probable.

# %% tags=["hide-input"]
ascents = taxi.ideal_traffic(
    strategy.policy, observe, state, action, weight=[1, 20, 98], steps=400, **maximising.PAPER_ASCENT
)
chapter.stored(maximising.convergence)
sweeps = chapter.stored(maximising.trade_off).details
chapter.stored(maximising.equal_realness)
figure, (curves, outputs, distances) = plt.subplots(1, 3, figsize=(8, 2.7))
for history, weight, dashes in zip(ascents.history, (1, 20, 98), (":", "--", "-"), strict=True):
    curves.plot(history, "k", linestyle=dashes, label=f"λ = {weight}")
curves.set(xlabel="step", ylabel="objective", ylim=(-3, 1.2))
for name, (output, realness) in sweeps.items():
    outputs.semilogx(maximising.WEIGHTS, output, ".-", label=METHODS[name])
    distances.loglog(maximising.WEIGHTS, np.negative(realness), ".-")
outputs.set(xlabel="weight λ", ylabel="probability of the action", ylim=(0, 1.05))
distances.set(xlabel="weight λ", ylabel="−realness (lower is more real)")
curves.legend()
outputs.legend(loc="lower left")
chapter.show(
    figure,
    "**Raising the weight makes only SpatialAM realistic** (the paper's Fig. 7). Left: the paper's ascent, "
    "from an empty map, at our example. Middle and right: means over 100 states.",
    alt="Three rising curves; then probability and distance from the mean against the weight, for three "
    "methods.",
)

# %% [markdown]
# With all eight directions as targets, our 200 steps reach a mean objective of
# {glue:text}`taxi.am.objective:.2f`, and 2,000 of the paper's reach
# {glue:text}`taxi.am.paper_objective:.2f`. Without the easing,
# {glue:text}`taxi.am.stalled_without_easing:.0%` of our searches stall.
#
# The paper's first point holds: the ascent's largest dip averages {glue:text}`taxi.am.largest_dip:.2%` of
# its whole climb. The second is half true. SpatialAM keeps a probability of
# {glue:text}`taxi.am.spatial.output_at_100:.2f` at $\lambda = 100$, where L2 has fallen to
# {glue:text}`taxi.am.l2.output_at_100:.2f`. But no weight makes L1 or L2 realistic, because they head for an
# empty map.
#
# To compare at *equal* realness, we draw each rival's answer straight toward the mean until it is as close
# as SpatialAM's. L1 is left with {glue:text}`taxi.am.equally_real.l1:.2f`
# ({glue:text}`taxi.am.equally_real.l1.low:.2f` to {glue:text}`taxi.am.equally_real.l1.high:.2f`) and L2
# with {glue:text}`taxi.am.equally_real.l2:.2f` ({glue:text}`taxi.am.equally_real.l2.low:.2f` to
# {glue:text}`taxi.am.equally_real.l2.high:.2f`), against SpatialAM's
# {glue:text}`taxi.am.equally_real.spatial:.2f` ({glue:text}`taxi.am.equally_real.spatial.low:.2f` to
# {glue:text}`taxi.am.equally_real.spatial.high:.2f`). The rivals are then no better than a real view. So the
# claim holds, though almost by construction, since this very trade-off is what SpatialAM optimises.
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
gaps = chapter.recompute(maximising.gap_to_real).figures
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
# The paper counts this gap as a success, and ours is nearly three times as large. But think what it means.
# A view that can hardly be told from the average makes the network almost certain of a move that drivers
# there make a fraction of the time. Where does the certainty come from? Subtract the mean, and look at what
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
