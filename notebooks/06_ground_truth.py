# %% [markdown]
# # Are the explanations true?
#
# An importance map always looks like something. To know whether it is *right*, we need a model whose
# reasons we know. So we build some, and hide a trap in their input.

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import torch
from scipy.stats import rankdata

from xgail_lib import explain, taxi
from xgail_lib.course import charts
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.claims import quote
from xgail_lib.course.studies.taxi import faithfulness, planted, runs
from xgail_lib.exercises import check
from xgail_lib.taxi.explaining.examples import examples
from xgail_lib.viz import maps, style

chapter = Chapter(profile, device, budget)
city = taxi.load_city()
observe = taxi.Observer(city, chapter.device)
policy = taxi.load_strategy(name=runs.PAPER_VIEW, city=city, device=chapter.device).policy

titles = ("what the model sees", "as published", "recommended")
figure, panels = maps.channel_grid(["aligned", "unaligned"], titles=titles, extra=0.8)
for row, aligned in zip(panels, (True, False), strict=True):
    case = next(case for case in planted.plant(observe, 20, aligned, "test") if case.pool == "mean")
    channel = case.causal.any((1, 2)).argmax()
    image = maps.draw_window(row[0], observe, case.state, case.observation[channel], vmin=0, vmax=1, names=2)
    maps.unit_bar(image, row[0], observe, channel, shrink=0.7)
    for axes, options in zip(row[1:], (taxi.AS_PUBLISHED, taxi.RECOMMENDED), strict=True):
        scores = planted.ranking(case, observe, options, signed=options is taxi.RECOMMENDED)
        scores = (scores - np.nanmin(scores)) / (np.nanmax(scores) - np.nanmin(scores))
        image = maps.draw_window(
            axes, observe, case.state, scores[channel], cmap=style.IMPORTANCE, vmin=0, vmax=1
        )
    figure.colorbar(
        image, ax=row[1:], label="importance, least to most", location="bottom", shrink=0.5, pad=0.03
    )
    for axes in row:
        maps.draw_clusters(axes, city, case.state, case.causal[channel] - 1, color="k", linewidth=1.8)
        maps.draw_clusters(
            axes, city, case.state, case.decoy[channel] - 1, color=style.PURPLE, linewidth=1.8, linestyle=":"
        )
chapter.show(
    figure,
    "**The model reads only the cells in the solid outline, and ignores the bright decoy in the dotted "
    "one.** The published map ranks the cause last above, and smears it over a cluster below. These are the "
    "first two test cases whose model takes a mean.",
    alt="Two rows of three maps: an input with two outlined regions, and two importance maps of it.",
)

# %% [markdown]
# **You will learn** three ways to test an explainer: on planted models, on a simulated city, and on a real
# network by deleting what the map calls important. You will also see which four changes make SpatialRISE
# pass.
#
# **You need** SpatialRISE, from {doc}`04_spatial_rise`, and pulls, from {doc}`05_retesting_the_findings`.
#
# **It takes** about 60 minutes to study, and under a minute to run.
#
# ## Planted models
#
# We take a real observation, paint a bright 3 × 3 decoy into one channel, and choose a set $C$ of causal
# cells in the same channel. The model is
#
# $$
# f(O) = \sigma\big(\pm 4\,[\operatorname{pool}_{i \in C} O_i - b]\big),
# $$ (taxi-planted)
#
# where the pool is a mean, a maximum or a minimum, and $b$ puts the unmasked output at one half. In
# *aligned* cases $C$ is one of Algorithm 1's clusters, which is the best that SpatialRISE could hope for.
# In *unaligned* cases it is a rectangle dropped at random.
#
# We score a map by its **AUROC**: the chance that a causal cell outranks another cell of any channel. A
# perfect map scores 1, and a coin scores one half.

# %%
state = examples(city)[0][1]
seen = observe(state).cpu().clone()
causal = torch.zeros(5, 15, 15, dtype=torch.bool)
causal[1, 8:11, 3:6] = True  # nine cells of pickups, to the south-west
seen[1, 9:12, 8:11] = 1  # the decoy
sign = -1  # the cause lowers the output; try +1


def model(x):
    pooled = x[:, causal].mean(1, keepdim=True)
    return torch.sigmoid(sign * 4 * (pooled - seen[causal].mean()))


def auroc(scores, causal):
    """From ranks: the share of pairs that a causal entry wins (Mann and Whitney's U)."""
    ranks, n = rankdata(scores), causal.sum()
    return (ranks[causal].sum() - n * (n + 1) / 2) / (n * (~causal).sum())


published = taxi.important_traffic(model, observe, state, seen, **taxi.AS_PUBLISHED)
recommended = taxi.important_traffic(model, observe, state, seen, **taxi.RECOMMENDED)
masked = published.clusters >= 0
for name, ranking in (("published", published.importance[0]), ("recommended", abs(recommended.signed[0]))):
    score = auroc(ranking[masked], causal.numpy()[masked])
    assert np.isclose(score, explain.auroc(ranking[masked], causal.numpy()[masked]))
    print(f"{name}: AUROC {score:.2f}")

# %% [markdown]
# That was one case. Over many, start from the published method,
# and change one thing at a time. The cases are split twice, by alignment
# (with 95% intervals) and by the sign in {eq}`taxi-planted`.

# %% tags=["hide-input"]
scores = chapter.stored(planted.planted_models).figures
STEPS = {
    "published": "SpatialRISE as published",
    "signed": "1. rank by the size of signed importance",
    "controlled": "2. and use the control variate",
    "mean_fill": "3. and cover with the channel's mean",
    "recommended": "4. and mix in smooth masks: **recommended**",
    "released": "SpatialRISE with the released code's two changes",
    "plain_rise": "RISE as published",
    "improved_rise": "RISE with changes 1 to 3",
    "channel_only": "no explainer: the decoy's channel first, at random",
}
chapter.table(
    ("AUROC over 200 test cases", "Aligned", "Unaligned", "Output rises", "Output falls", "Decoy wins"),
    [
        (
            label,
            *(quote(scores, f"taxi.planted.{name}.{kind}", ".2f") for kind in ("aligned", "unaligned")),
            *(f"{scores[f'taxi.planted.{name}.{sign}']:.2f}" for sign in ("rising", "falling")),
            f"{scores[f'taxi.planted.{name}.fooled']:.0%}",
        )
        for name, label in STEPS.items()
    ],
)

# %% [markdown]
# **As printed, the method finds what raises an output, and buries what lowers it.** The authors' released
# code does better on the first kind, and is blinder still to the second. Each of our changes mends a
# different fault:
#
# 1. **Sign.** The paper reads a high score as "important". But a cell that *lowers* the output scores lowest
#    of all, and half of our models are of that kind. The paper's second and third findings are about things
#    that repel drivers, so this is no corner case.
# 2. **Noise.** Eq. 11's noise drowns the weaker causal cells.
# 3. **Fill.** Zero cannot cover a cell that is near zero already, and under a minimum, any one zero hides
#    all the other causes. The mean does better on aligned cases, and on its own does worse on the others.
# 4. **Shape.** A cluster is covered whole, so a cause that cuts across clusters is smeared over them. Half
#    of the masks are now RISE's smooth ones, which know nothing of clusters.
#
# The result is `taxi.RECOMMENDED`, with an AUROC of {glue:text}`taxi.planted.recommended.all:.3f`
# ({glue:text}`taxi.planted.recommended.all.low:.3f` to {glue:text}`taxi.planted.recommended.all.high:.3f`).
# Read that against the last row. Three channels in four hold no cause, so a ranking that knows only the
# right channel scores {glue:text}`taxi.planted.channel_only.all:.2f`, and not one half. This test can show
# that a method fails, but hardly tells good ones apart. {doc}`13_your_own_data` has a harder one.
#
# RISE with the same repairs comes close with no Gi* at all, and is ahead on unaligned
# cases. Clusters help only when the model happens to think in them. We recommend the mix because it ties with
# smooth masks on validation cases, and keeps the paper's regions.
#
# We chose the setting on other cases, planted in validation states. Capping the size of clusters, the
# obvious cure, did not work:

# %% tags=["hide-input"]
tuned = chapter.stored(planted.tuning).figures
figure, axes = plt.subplots(figsize=(8, 2.6))
masks = (
    "whole clusters",
    "at most 16 cells",
    "at most 4 cells",
    "single cells",
    "smooth",
    "clusters + smooth",
)
fills = {"zero": "cover with zero", "mean": "cover with the mean"}
charts.draw_estimates(
    axes, tuned, "taxi.tuning.{series}.{group}", dict(zip(planted.CANDIDATES, masks, strict=True)), fills
)
axes.set(ylim=(0.5, 1), ylabel="AUROC on validation cases")
figure.legend(loc="outside upper center", ncols=2)
chapter.show(
    figure,
    "**Small masks lose more than they gain.** Under a maximum or a minimum, no single cell matters "
    "much while its neighbours remain. Whiskers are 95% intervals over 90 cases.",
    alt="Six pairs of bars. They fall as masks shrink, and are highest for smooth and mixed masks.",
)

# %% [markdown]
# ## Simulated drivers
#
# Planted models test the explainer alone. To test the whole pipeline we need *drivers* whose reasons we
# know, so everything in this section is **simulated**. In this city four random fields drift through the
# day, one behind each channel. Vacant drivers like pickups, dislike speed, and ignore volume and waiting:
#
# $$
# P(d) \propto \exp\big(0.8 \cdot \text{pickups ahead} - 0.8 \cdot \text{speed ahead}\big).
# $$ (taxi-simulated-rule)
#
# We count their drives as we would any GPS traces, train GAIL on the paper's observation, and ask each
# explainer what the drivers like. For SpatialRISE, we regress signed importance on how far each cell lies
# above its fill, on the side of the move. A city counts as recovered if both signs are right, and the ignored
# channels read under a quarter of the weaker one.
#
# We run each city twice. With *feedback*, pickups and volume rise wherever vacant taxis choose to go, as they
# do in any real city. Without it, the simulator cancels both effects as far as it can.

# %% tags=["hide-input"]
simulated = chapter.stored(planted.simulated_drivers)
READERS = {
    "published": "SpatialRISE,\npaper's masks",
    "recommended": "SpatialRISE,\nrecommended",
    "spatial_am": "SpatialAM\nless the mean",
    "intervention": "pull",
}
figure, panels = plt.subplots(2, 4, figsize=(8, 4.2), sharex=True, sharey=True)
for row, kind, label in zip(panels, planted.FEEDBACKS, ("feedback cancelled", "with feedback"), strict=True):
    for axes, (name, title) in zip(row, READERS.items(), strict=True):
        readings = np.array(simulated.details[f"{kind}.{name}"])
        axes.plot((readings / np.abs(readings).max(1, keepdims=True)).T, "o", color=style.BLUE, alpha=0.5)
        axes.plot(np.sign(simulated.settings["likes"]), "k_", markersize=22)
        recovered = simulated.figures[f"taxi.simulated.{kind}.{name}.seeds_recovered"]
        heading = f"{title}\n" * (kind == "cancelled")
        axes.set_title(f"{heading}{recovered} of {len(readings)} recovered", fontsize=9)
        axes.set_xticks(range(4), taxi.TRAFFIC, rotation=45)
        axes.set_xlim(-0.5, 3.5)
    row[0].set_ylabel(label)
chapter.show(
    figure,
    "**Every method finds both tastes, and adds one for volume, which the drivers ignore.** Each dot is one "
    "city's reading, scaled to its largest. The black marks are the truth.",
    alt="Two rows of four panels of dots. They are high for pickups, low for speed, near zero for waiting, "
    "and above zero for volume.",
)
waiting = {}
for name in ("recommended", "all_actions"):
    readings = np.array(simulated.details[f"feedback.{name}"])
    waiting[f"waiting_{name}"] = (readings[:, 3] / np.abs(readings).max(1)).mean()
chapter.quote(waiting)

# %% [markdown]
# With feedback, the recommended setting recovers {glue:text}`taxi.planted_seeds_recovered` of
# {glue:text}`taxi.simulated.seeds` cities. The two true tastes always have the right sign, but feedback makes
# the dislike of speed look weaker than the liking for pickups, though they are equal. And volume attracts in
# both rows, since vacant taxis are part of it and fares cannot quite make up for them.
#
# The explainers are not at fault. Pulls, which need no explainer, say the same: the *policy* really does
# follow volume, because volume records where drivers go. A true account of the policy is a false one of the
# drivers. {doc}`14_what_people_want` takes this up, with a test that is not so easily fooled.
#
# It also matters *what* we explain. The rule is about where a moving taxi goes, so the figure explains the
# probability of a direction given a move. Jams stop taxis, so waiting changes the chance of moving at all,
# and the raw probability mistakes that for a taste. With feedback, it reads waiting at
# {glue:text}`waiting_all_actions:+.2f` on the figure's scale, against {glue:text}`waiting_recommended:+.2f`.
# We made this choice after seeing the raw probability fail, on other simulated cities.
#
# ## The real policy
#
# Now the net that learned San Francisco from the paper's observation. Nobody knows its reasons,
# but a true ranking still makes a prediction. **Delete** entries
# from the most important down, and the output should collapse at once. **Insert** them into a blank view,
# and it should recover at once. Every ranking removes the same area at each step, so large clusters get no
# advantage.

# %%
place, state, action = examples(city)[0]
ranking = taxi.important_traffic(policy, observe, state).signed[action]
where = {"channels": taxi.TRAFFIC_CHANNELS, "valid": observe.valid(state), "baseline": "mean"}
curves = explain.deletion_insertion(policy, observe(state), ranking, action, **where)
print("area under deletion {:.2f}, and under insertion {:.2f}".format(*curves.areas))

# %% tags=["hide-input"]
deleted = chapter.stored(faithfulness.deletion)
RANKINGS = {
    "random": "random",
    "centre": "nearest to the driver",
    "magnitude": "largest input",
    "published": "SpatialRISE, published",
    "recommended": "SpatialRISE, recommended",
    "rise": "RISE, improved",
    "occlusion": "occlusion (Captum)",
    "integrated_gradients": "integrated gradients (Captum)",
}
figure, panels = plt.subplots(2, 2, figsize=(8, 4.8), sharex=True, sharey="col")
for row, fill in zip(panels, runs.FILLS, strict=True):
    for index, (axes, test) in enumerate(zip(row, ("deleted", "inserted"), strict=True)):
        for name, dashes in (("random", ":"), ("centre", "--"), ("magnitude", "-.")):
            axes.plot(
                100 * curves.share,
                deleted.details[f"{fill}.{name}"][index],
                dashes,
                color=style.GREY,
                label=RANKINGS[name],
            )
        for name in list(RANKINGS)[3:]:
            axes.plot(100 * curves.share, deleted.details[f"{fill}.{name}"][index], label=RANKINGS[name])
        axes.set(title=f"{test}, with {fill} fill", xlabel="share of entries (%)" * (fill == "mean"))
    row[0].set_ylabel("probability of the action")
figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
chapter.show(
    figure,
    "**Every explainer beats the rankings that ignore the model, and integrated gradients beats them all.** "
    "Means over 100 test states. Lower is better on the left, and higher on the right.",
    alt="Four panels of curves. Grey baselines run between the ends; coloured curves dip or bulge away from "
    "them.",
)
columns = [(fill, test) for fill in runs.FILLS for test in ("deletion", "insertion")]
chapter.table(
    ("Area (95% interval)", *(f"{test}, {fill} fill" for fill, test in columns)),
    [
        (
            label,
            *(quote(deleted.figures, f"taxi.faithful.{fill}.{name}.{test}", ".2f") for fill, test in columns),
        )
        for name, label in RANKINGS.items()
    ],
)

# %% [markdown]
# The curves turn back at the far end because the entries that work *against* the action go last. For the
# same reason, a view with only the helpful entries can beat the full one.
#
# Each method that takes a fill is given the test's, except the published one, which always uses zero. Our
# setting improves on the published one in all four tests, and is just behind occlusion. Smooth masks
# alone do a little better still, so this network does not think in Gi* clusters. Neither beats integrated
# gradients, which ranks single cells, as this test rewards. If your model has gradients and you want single
# cells, use that. SpatialRISE is for regions, and for models that you can only call.
#
# ## Try to prove it wrong
#
# Gi* clusters come from the input alone. So a map could look just as sensible for a network that has
# learned nothing. We shuffle every layer's weights and explain again (after Adebayo and others, 2018).

# %% tags=["hide-input"]
figure, panels = maps.channel_grid(["trained", "shuffled weights"], extra=-0.2)
for row, model in zip(panels, (policy, explain.randomised(policy)), strict=True):
    signed = taxi.important_traffic(model, observe, state).signed[action, 1:]
    maps.draw_signed(
        row, observe, state, signed / np.abs(signed).max(), "share of the largest", action=action
    )
chapter.show(
    figure,
    f"**A network of shuffled weights gets a plausible map too.** Heading {taxi.ACTIONS[action]} from "
    f"{place}.",
    alt="Two rows of four importance maps with similar outlines and different colours.",
)
stable = chapter.stored(faithfulness.stability).figures
changes = {"masks": "other masks", "training": "another training seed", "shuffled": "shuffled weights"}
kinds = {
    "published.{}": "published",
    "recommended.{}": "recommended",
    "recommended.{}_unsigned": "recommended, sign dropped",
}
chapter.table(
    ("Rank correlation with the map from (100 states)", *kinds.values()),
    [
        (label, *(quote(stable, "taxi.stable." + kind.format(name), ".2f") for kind in kinds))
        for name, label in changes.items()
    ],
)

# %% [markdown]
# The trained map is not chapter 4's for the same move. There the question was "what if this were zero?", and
# here it is "what if it were average?". An importance map always answers for one fill.
#
# Signed maps pass the test: they share nothing with those of a shuffled network. With the sign dropped they
# keep a correlation of {glue:text}`taxi.stable.recommended.shuffled_unsigned:.2f`, which comes from the
# input and the masks. Looking sensible proves nothing.
#
# The middle row is the sobering one. Two policies that fit the drivers equally well agree at only
# {glue:text}`taxi.stable.recommended.training:.2f`. **Much of any one map belongs to the training run and
# not to the drivers.** Averages over many states and seeds, such as the last chapter's pulls, describe the
# policy better. Claims about drivers need their own choices as well.

# %% [markdown]
# ## Where we depart from the paper
#
# - **The paper has no test against a known truth.** Everything in this chapter is ours.
# - **`taxi.important_traffic` defaults to our setting**: mean fill, the control variate, and half smooth
#   masks. Read its `signed` field. Pass `**taxi.AS_PUBLISHED` for the paper's.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: a cause with spares
# :label: taxi-hidden-cause
#
# A model returns the largest of $k$ cells that all equal 1. Each is covered by zero on its own, with
# probability $p$. Find one cell's signed importance. What is it for $p = 0.3$ and $k = 9$? And if the $k$
# cells are one cluster?
# ```
#
# ```{solution-start} taxi-hidden-cause
# :class: dropdown
# ```
#
# Given that the cell is kept, the output is 1. Overall it is $1 - p^k$. So the signed importance is $p^k$,
# about 0.00002, far below the noise of 3,000 masks. As one cluster the cells get $p$. That is why masks
# should be regions.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: AUROC from its definition
# :label: taxi-auroc
#
# Write `pairwise_auroc(scores, causal)` by comparing every causal entry with every other entry. A tie
# counts as half.
# ```
#
# ```{solution-start} taxi-auroc
# :class: dropdown
# ```


# %% tags=["solution"]
def pairwise_auroc(scores, causal):
    """The chance that a causal entry outscores another, for scores (n,) and booleans (n,)."""
    lead = scores[causal][:, None] - scores[~causal]
    return (lead > 0).mean() + (lead == 0).mean() / 2


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
check(pairwise_auroc)

# %% [markdown]
# ```{exercise} Interpret: is the winner true?
# :label: taxi-deletion-doubt
#
# Integrated gradients wins the deletion test. Recall what SpatialAM added in
# {doc}`chapter 3 <03_spatial_am>`. Why might a ranking win this test and still tell you little about
# drivers?
# ```
#
# ```{solution-start} taxi-deletion-doubt
# :class: dropdown
# ```
#
# Deleting scattered single cells makes a speckled view, and this network is very sensitive to speckle. A
# ranking can win by building an adversarial pattern. That is faithful to the network, in a part of its
# input space that no driver has ever seen.
#
# ```{solution-end}
# ```
