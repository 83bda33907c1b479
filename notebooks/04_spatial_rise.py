# %% [markdown]
# # Hotspots and SpatialRISE
#
# Which parts of the map did *this* decision depend on? Cover some, and see whether it changes. The paper's
# idea is to cover whole districts that the data itself marks out. Slide the threshold to watch them form.

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import torch
from scipy import ndimage

from xgail_lib import explain, taxi
from xgail_lib.course import charts
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.claims import quote
from xgail_lib.course.studies.taxi import masking
from xgail_lib.exercises import check
from xgail_lib.taxi.explaining.examples import examples
from xgail_lib.viz import explorers, maps

chapter = Chapter(profile, device, budget)
city = taxi.load_city()
observe = taxi.Observer(city, chapter.device)
strategy = taxi.load_strategy(name="paper-observation", city=city, device=chapter.device)
explorers.hotspots()

# %% [markdown]
# **You will learn** how the Gi* statistic finds hotspots, how random masks become an importance map with
# error bars, and how much of such a map is noise.
#
# **You need** the two nets of the `paper-observation` preset, from {doc}`02_learning_the_strategy`, and for
# the last sections {doc}`03_spatial_am`.
#
# **It takes** about 60 minutes to study, and under a minute to run.
#
# ## Hotspots
#
# Add up a cell and its neighbours. Is the sum higher than that of as many cells drawn at random from the
# map? For a map of $n$ cells with mean $\bar x$ and standard deviation $S$, and a neighbourhood $N_i$ of
# $w_i$ cells (nine, away from the edges), the **Getis-Ord statistic** is the paper's eq. 8:
#
# $$
# G_i^* = \frac{\sum_{j \in N_i} (x_j - \bar x)}{S \sqrt{(n w_i - w_i^2) / (n - 1)}}.
# $$ (taxi-gi-star)


# %%
NEIGHBOURS = np.ones((3, 3))


def gi_star(x, valid):
    """For a map (H, W). Cells that are not `valid` take no part."""
    n, deviation = valid.sum(), (x - x[valid].mean()) * valid
    w = ndimage.convolve(valid * 1.0, NEIGHBOURS, mode="constant")
    total = ndimage.convolve(deviation, NEIGHBOURS, mode="constant")
    error = x[valid].std() * np.sqrt((n * w - w**2) / (n - 1))
    return np.divide(total, error, out=np.zeros(x.shape), where=valid)


# %% [markdown]
# A single 1 in a 5 × 5 map of zeros gives $(1 - 9/25) / (0.196 \times 2.449) = 4/3$ for each of the nine
# cells that touch it:

# %%
peak = np.zeros((5, 5))
peak[2, 2] = 1
print(gi_star(peak, np.ones((5, 5), bool)).round(2))

# %% [markdown]
# The paper's **Algorithm 1** joins touching cells whose $|G_i^*|$ passes a threshold with the same sign.
# Every other cell is a cluster of its own.


# %%
def segment(scores, threshold):
    """A number for each cell, which the cells of one cluster share."""
    hot, hotspots = ndimage.label(scores > threshold, NEIGHBOURS)
    cold, _ = ndimage.label(scores < -threshold, NEIGHBOURS)
    alone = -1 - np.arange(scores.size).reshape(scores.shape)
    return np.select([hot > 0, cold > 0], [hot, hotspots + cold], alone)


# %% [markdown]
# The library has both, for all four maps at once. Our example is the busiest named place, chosen as in
# {doc}`chapter 3 <03_spatial_am>`, and the thresholds are the paper's.

# %%
place, state, action = examples(city)[0]
traffic, valid = observe(state)[1:].cpu().numpy(), observe.valid(state)
thresholds = (0.8, 0.75, 0.45, 0.5)
scores = explain.gi_star(traffic, valid=valid)
clusters = explain.segment(traffic, thresholds, valid=valid)

for x, threshold, their_scores, theirs in zip(traffic, thresholds, scores, clusters, strict=True):
    assert np.allclose(gi_star(x, valid), their_scores, atol=1e-4)
    ours, theirs = segment(their_scores, threshold).ravel(), theirs.ravel()
    assert ((ours[:, None] == ours) == (theirs[:, None] == theirs)).all()  # the same cells are joined

# %% tags=["hide-input"]
figure, (panels,) = maps.channel_grid([""], extra=-0.15)
maps.draw_signed(panels, observe, state, scores, "Gi*", names=3)
for axes, labels in zip(panels, clusters, strict=True):
    maps.draw_clusters(axes, city, state, labels)
chapter.show(
    figure,
    f"**Hotspots (red) and coldspots (blue) round {place}**, outlined at the paper's thresholds. A few very "
    "large clusters take most of each map.",
    alt="Four maps, each divided by black outlines into a few large red and blue regions.",
)

# %% [markdown]
# ## From masks to importance
#
# A **mask** $m$ holds a number from 0 to 1 for each entry, and the network is shown $O \odot m$. Each
# cluster is covered with probability $p = 0.3$, or else kept. Each cell is then jittered a little on its
# own, by a uniform $u_i$ with weight $\alpha = 0.3$ (the paper's eq. 9):
#
# $$
# m_i = \begin{cases} 1 - \alpha u_i & \text{if its cluster is kept,} \\ \alpha u_i & \text{if it is
# covered.} \end{cases}
# $$ (taxi-mask)
#
# An entry's **importance** is the mean output, weighted by how visible that entry was. This is the paper's
# eq. 10, and its eq. 11 is the same with a mean over 3,000 random masks:
#
# $$
# I_i = \frac{\mathbb{E}[\pi(a \mid O \odot m)\, m_i]}{\mathbb{E}[m_i]}
#     = \mathbb{E}[\pi] + \frac{\operatorname{Cov}(\pi, m_i)}{\mathbb{E}[m_i]}.
# $$ (taxi-importance)
#
# The second form shows how to read it. An entry that does not matter scores $\mathbb{E}[\pi]$, not zero.
# All the news is in the last term, which we call **signed importance**: positive if keeping the entry
# raises the output, negative if keeping it lowers the output.


# %%
def spatial_rise(model, x, clusters, p=0.3, alpha=0.3, n_masks=3000):
    """Eq. 11 for maps `x`. `model` takes a batch of them, and gives one number for each."""
    rng = np.random.default_rng(0)
    names, cluster = np.unique(clusters, return_inverse=True)
    kept = (rng.random((n_masks, len(names))) >= p)[:, cluster.reshape(x.shape)]
    u = rng.random(kept.shape)
    masks = np.where(kept, 1 - alpha * u, alpha * u)
    outputs = model(x * masks)
    importance = sum(output * mask for output, mask in zip(outputs, masks, strict=True))
    return importance / (n_masks * masks.mean()), outputs.mean()


# %% [markdown]
# Try it on a model that returns the first cell of a map less the last, with each cell masked on its own by
# 0 or 1. The last term of {eq}`taxi-importance` should be $\pm p$ for those two, and 0 for the rest.

# %%
ones, own_cluster = np.ones((2, 3)), np.arange(6).reshape(2, 3)
importance, mean_output = spatial_rise(lambda x: x[:, 0, 0] - x[:, 1, 2], ones, own_cluster, alpha=0)
print((importance - mean_output).round(2) + 0)

# %% [markdown]
# `explain.spatial_rise` gives the same answer in one call, and more sharply:

# %%
toy = explain.spatial_rise(lambda x: x[:, :, 0, 0] - x[:, :, 1, 2], ones[None], sampler="pixel", baseline=0)
assert np.allclose(toy.signed[0, 0], importance - mean_output, atol=0.05)
print(toy.signed[0, 0].round(2) + 0)

# %% [markdown]
# That is the work of a *control variate*. The library first fits a guess $g$ that is linear in which clusters
# are kept, so that its importance $I_i^g$ is known exactly. The $N$ masks are then spent only on what the
# guess gets wrong:
#
# $$
# I_i \approx I_i^g + \frac{1}{N\,\mathbb{E}[m_i]} \sum_m \big(\pi(a \mid O \odot m) - g(m)\big)\, m_i.
# $$ (taxi-controlled)
#
# With $g = 0$ this is eq. 11.

# %% tags=["hide-input"]
noise = chapter.stored(masking.noise)

# %% [markdown]
# On 20 real states, eq. 11's error is {glue:text}`taxi.rise.eq11.error:.2f`
# ({glue:text}`taxi.rise.eq11.error.low:.2f` to {glue:text}`taxi.rise.eq11.error.high:.2f`) times the spread
# of the true map, and ours is {glue:text}`taxi.rise.controlled.error:.2f`
# ({glue:text}`taxi.rise.controlled.error.low:.2f` to {glue:text}`taxi.rise.controlled.error.high:.2f`).
# (The truth here is a map from 60,000 masks, and a shift of the whole map counts as no error.) Our 95%
# error bars, from `stderr`, held that truth for {glue:text}`taxi.rise.controlled.coverage:.0%` of entries.
#
# ## Both nets, explained
#
# `taxi.AS_PUBLISHED` holds the paper's settings: its clusters, its masks, zero for a covered cell, and
# eq. 11. One pass of the library serves all ten actions. It draws other masks than we do, so the two maps
# agree only within their noise.


# %%
def chance(x):
    x = torch.as_tensor(x, dtype=torch.float32, device=observe.device)
    context = observe(state)[:1].expand(len(x), -1, -1, -1)  # channel 0 is never masked
    return strategy.policy(torch.cat([context, x], 1))[:, action].cpu().numpy()


apart = clusters + 1000 * np.arange(4)[:, None, None]  # no cluster spans two channels
ours, _ = spatial_rise(chance, traffic, apart)
found = taxi.important_traffic(strategy.policy, observe, state, **taxi.AS_PUBLISHED)

errors = ((ours - found.importance[action, 1:]) / found.stderr[action, 1:])[:, valid]
assert np.sqrt(np.mean(errors**2)) < 3  # in standard errors
print(found.importance.shape)  # (actions, channels, rows, columns)

# %% tags=["hide-input"]
stories = chapter.stored(masking.stories)
rewarded = taxi.important_traffic(strategy.reward, observe, state, **taxi.AS_PUBLISHED)
figure, panels = maps.channel_grid(["real view", "policy", "reward"], extra=0.1)
maps.draw_traffic(panels[0], observe, state, observe(state), action=action, names=3)
for row, each in zip(panels[1:], (found, rewarded), strict=True):
    maps.draw_signed(row, observe, state, each.signed[action, 1:], "signed importance", action=action)
chapter.show(
    figure,
    f"**SpatialRISE as published, for heading {taxi.ACTIONS[action]} from {place}.** Keeping a red "
    "region makes the move likelier, and keeping a blue one makes it less likely.",
    alt="A row of four traffic maps above two rows of importance maps, in which large regions are red or "
    "blue.",
)

# %% [markdown]
# The two nets are two estimates of one policy, so their maps ought to agree. They do so only in part: here
# they agree on pickups and differ on speed, and over 100 states their rank correlation is
# {glue:text}`taxi.story.nets_agree:.2f`. One likely cause is that a city with its whole centre set to zero
# is like nothing that either net was trained on, and each guesses in its own way.
#
# ## Four ways to draw a mask
#
# The paper's Fig. 9 compares four samplers. **RISE** (Petsiuk, Das and Saenko, 2018) blurs a coarse random
# grid. **PixelRISE** covers single cells. **SolidRISE** covers clusters, with $\alpha = 0$. **SpatialRISE**
# adds the jitter of {eq}`taxi-mask`, which is meant to reveal detail within a cluster. Detail that is real
# should come back under another seed, so we draw each map twice.

# %% tags=["hide-input"]
figure, panels = maps.channel_grid(["seed 0", "seed 1"], titles=list(masking.SAMPLERS.values()), extra=-0.2)
twice = [
    taxi.important_traffic(
        strategy.policy, observe, state, **taxi.AS_PUBLISHED | {"sampler": sampler}, seed=seed
    )
    for seed in (0, 1)
    for sampler in masking.SAMPLERS
]
pickups = np.stack([each.signed[action, 1] for each in twice])
maps.draw_signed(panels.ravel(), observe, state, pickups, "signed importance", action=action)
chapter.show(
    figure,
    "**The pickups channel under four samplers** (the paper's Fig. 9). RISE finds that pickups ahead make "
    "the move likelier, and those behind less likely. Here both lie in one cluster, so SpatialRISE "
    "gives them one colour, and the wrong one for the cells ahead.",
    alt="Two rows of four maps. RISE shows a red and a blue blob twice, and SpatialRISE one blue region.",
)
figures = chapter.stored(masking.samplers).figures
measures = {
    "regional": "Variance between clusters",
    "repeats": "Map repeats",
    "detail_repeats": "Detail within clusters repeats",
}
chapter.table(
    ("100 states, with 95% intervals", *measures.values()),
    [
        (label, *(quote(figures, key, ".2f") if key in figures else "has none" for key in keys))
        for name, label in masking.SAMPLERS.items()
        for keys in [[f"taxi.samplers.{name}.{measure}" for measure in measures]]
    ],
)

# %% [markdown]
# The first column is the share of a map's variance that lies between clusters and not within them. "Repeats"
# is the correlation between two seeds. PixelRISE is the noisiest, as the paper says. SpatialRISE's maps do
# follow the clusters, though they could hardly do otherwise, since the masks do. But at 3,000 masks its
# detail within a cluster has a correlation of {glue:text}`taxi.samplers.spatial.detail_repeats:.2f` with
# itself. **With eq. 11 as printed, it is noise.**
#
# ## The paper's chain
#
# The paper runs SpatialRISE on SpatialAM's ideal view, and not on a real one. `explain.am_then_rise` does
# both in one call. Here is the paper's Fig. 10 for our two example places; the second is the next busiest
# that is more than six cells from the first.

# %% tags=["hide-input"]
for place, state, action in examples(city):
    settings = {"channels": taxi.TRAFFIC_CHANNELS, "valid": observe.valid(state), **taxi.AS_PUBLISHED}
    ideal, on_ideal = explain.am_then_rise(strategy.policy, observe.mean(state), action, **settings)
    on_real = explain.spatial_rise(strategy.policy, observe(state), **settings)
    figure, panels = maps.channel_grid(["ideal view", "its importance", "real view's importance"], extra=0.1)
    maps.draw_traffic(panels[0], observe, state, ideal.observation, action=action, names=3)
    for row, each in zip(panels[1:], (on_ideal, on_real), strict=True):
        maps.draw_signed(row, observe, state, each.signed[action, 1:], "signed importance", action=action)
    chapter.show(
        figure,
        f"**The ideal view and the real one are explained differently** (the paper's Fig. 10). Heading "
        f"{taxi.ACTIONS[action]} from {place} at 18:50.",
        alt="Four ideal traffic maps, above their importance maps, above those of the real view.",
    )
covering = chapter.stored(masking.covering).figures

# %% [markdown]
# Over 100 states, the rank correlation between the importance of the ideal view and of the real one is only
# {glue:text}`taxi.story.ideal_and_real_agree:.2f` ({glue:text}`taxi.story.ideal_and_real_agree.low:.2f` to
# {glue:text}`taxi.story.ideal_and_real_agree.high:.2f`). The chain explains why the network likes
# SpatialAM's invention. To learn why it made a real decision, give SpatialRISE the real view.
#
# ## Try to prove it wrong
#
# The paper's own test (its Fig. 8) is to cover one region in each channel. In $k$ of the channels it is the
# most important region, and in the rest it is another. If the map is right, the largest drop should come at
# $k = 4$.

# %% tags=["hide-input"]
figure, panels = plt.subplots(1, 2, figsize=(8, 2.6))
for axes, kind in zip(panels, ("ideal", "real"), strict=True):
    charts.draw_estimates(axes, covering, f"taxi.cover.{kind}.drop_{{group}}", {k: k for k in "01234"})
    axes.set(title=f"{kind} views", xlabel="channels whose top region is covered")
panels[0].set_ylabel("largest drop in probability")
chapter.show(
    figure,
    "**The top regions matter, but covering all four is not the worst blow** (the paper's Fig. 8). "
    "Means over 100 states, with 95% intervals. The other regions tried are the four in each channel "
    "that do most harm.",
    alt="Two bar charts that rise from zero channels to two or three, and fall a little at four.",
)

# %% [markdown]
# On ideal views, covering the four top regions does more harm than the worst four others, by
# {glue:text}`taxi.cover.ideal.lead_over_none:.2f` ({glue:text}`taxi.cover.ideal.lead_over_none.low:.2f` to
# {glue:text}`taxi.cover.ideal.lead_over_none.high:.2f`). So the map has found something. But $k = 4$ gives
# the largest drop in only {glue:text}`taxi.cover.ideal.all_four_wins:.0%` of states. Effects in a network
# do not add up, and the middle bars each take the worst of many combinations. The test also favours large
# regions, which do more harm just by being large. {doc}`06_ground_truth` runs fairer ones, and ends with
# the setting that `taxi.important_traffic` uses by default.

# %% [markdown]
# ## Where we depart from the paper
#
# - **Clusters are connected components.** Algorithm 1 as printed depends on the order in which it scans the
#   cells.
# - **Unreachable cells take no part** in Gi*, and neither they nor channel 0 are ever masked.
# - **We draw signed importance**, which is the paper's map less its mean output, so that white means "no
#   effect".
# - **The default estimator has a control variate.** It estimates the same eq. 10. Figures marked as the
#   paper's use its eq. 11 (`taxi.AS_PUBLISHED`).
# - **"As published" means as printed.** The authors' released code differs: it keeps clusters to about ten
#   cells, and divides each cell by the sum of its own masks, which removes much of the noise. Chapter 6
#   scores that too.
# - **SpatialRISE covers a cluster with probability 0.3.** The paper states that figure only for the other
#   samplers.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: size is importance
# :label: taxi-cluster-size
#
# A model returns the sum of a map of ones. Under SolidRISE with covering probability $p$, find the signed
# importance of a cell in a cluster of $k$ cells. Every cell matters equally to this model. Does the map say
# so?
# ```
#
# ```{solution-start} taxi-cluster-size
# :class: dropdown
# ```
#
# The $k$ cells share one switch $t$, with variance $p(1 - p)$, and other clusters are independent of it. So
# $\operatorname{Cov}(f, m_i) / \mathbb{E}[m_i] = k\,p(1 - p) / (1 - p) = k p$. Each cell is credited with
# its whole cluster, and the map ranks clusters by size.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: the paper's estimator
# :label: taxi-eq-11
#
# Write `rise_estimate(outputs, masks)`, the mean over masks that estimates {eq}`taxi-importance`, without a
# loop. For $\mathbb{E}[m_i]$, use the mean of all entries of all the masks.
# ```
#
# ```{solution-start} taxi-eq-11
# :class: dropdown
# ```


# %% tags=["solution"]
def rise_estimate(outputs, masks):
    """Importance (H, W), from a model's outputs (N,) under masks (N, H, W)."""
    return (outputs[:, None, None] * masks).mean(0) / masks.mean()


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
check(rise_estimate)

# %% [markdown]
# ```{exercise} Interpret: what does zero mean?
# :label: taxi-zero-speed
#
# Masking multiplies by zero. What does a covered region of the speed map tell the network? And what
# importance can a cell have if it holds no pickups to begin with?
# ```
#
# ```{solution-start} taxi-zero-speed
# :class: dropdown
# ```
#
# It does not say "unknown". It says gridlock, or the sea, so the network's reaction is to something that we
# put there. A cell that is already zero is not changed by any mask, so it can have no importance of its
# own, even if its emptiness is the very reason for the move. `baseline="mean"` eases both faults.
#
# ```{solution-end}
# ```
