# %% [markdown]
# # Learning the strategy
#
# We cannot question the drivers, so we build a stand-in: a network that decides as they do. Everything that
# later chapters say about drivers is really said about this network. How good a copy is it?

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import torch

from xgail_lib import taxi
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.claims import quote
from xgail_lib.course.studies.taxi import devices, learning
from xgail_lib.exercises import check
from xgail_lib.taxi.learning import gail
from xgail_lib.taxi.learning.baselines import action_frequencies
from xgail_lib.taxi.learning.evaluation import nll, predict, real_visits
from xgail_lib.viz import maps, style

chapter = Chapter(profile, device, budget)
training = chapter.stored(learning.training)
chapter.stored(learning.training_time)
chapter.stored(devices.gpu_and_cpu)
city = taxi.load_city()
observe = taxi.Observer(city, chapter.device)
strategy = taxi.load_strategy(city=city, device=chapter.device)

figure, panels = plt.subplots(1, 3, figsize=(8, 2.7), sharey=True)
for axes, place in zip(panels, ("the Castro", "Fisherman's Wharf", "Montgomery Station"), strict=True):
    here = city.space.cell(city.test.states) == city.space.cell(city.state_at(place, "12:00"))
    states, counts = city.test.where(here)
    learned = np.average(predict(strategy.policy, observe, states), 0, counts.sum(1))
    maps.draw_actions(axes, {"drivers": counts.sum(0) / counts.sum(), "network": learned})
    axes.set_title(place.removeprefix("the "))
    axes.tick_params("x", labelsize=7)
    axes.label_outer()
for axes in panels[1:]:
    axes.get_legend().remove()
chapter.show(
    figure,
    "**Each place has its habits, and the network has learned them.** The drivers' bars come from days that "
    "it never saw.",
    alt="Three bar charts of ten actions. In each, the drivers' and the network's bars nearly match.",
)

# %% [markdown]
# **You will learn** why imitation can be played as a game between two networks, what the "reward" of that
# game is and is not, and how to judge a policy against a lookup table.
#
# **You need** states, actions and observations, from {doc}`01_gps_to_decisions`.
#
# **It takes** about 60 minutes to study, and under a minute to run.
#
# ## From matching rewards to a game
#
# A **policy** $\pi(a \mid s)$ gives each action a probability. The drivers' own is $\pi_E$, for "expert".
# We do not know what reward $R(s, a)$ they pursue, so we ask for a policy that would earn what they earn
# *whatever* $R$ is. Of all such policies we take the one with the most entropy $H$, which assumes the
# least. These are the paper's eq. 1 to 3, which we write as one maximisation:
#
# $$
# \max_\pi H(\pi) \quad \text{such that} \quad
# \mathbb{E}_\pi[R] = \mathbb{E}_{\pi_E}[R] \ \text{ for every } R, \qquad \sum_a \pi(a \mid s) = 1.
# $$ (taxi-matching)
#
# A softmax takes care of the last condition. To enforce the other, hire an adversary. It hunts for an $R$
# on which the expert beats the policy, and the policy pays the difference:
#
# $$
# \min_\pi \max_R \ -\lambda H(\pi) + \mathbb{E}_{\pi_E}[R] - \mathbb{E}_\pi[R] - \psi(R).
# $$ (taxi-saddle)
#
# Here $\lambda$ weighs the entropy. Without the penalty $\psi$, the adversary could blow up any chance
# difference in a finite sample. Ho and Ermon (2016) found a $\psi$ under which the adversary becomes an
# ordinary classifier. Let $D(s, a)$ be its belief that a pair came from the expert. Then {eq}`taxi-saddle`
# is generative adversarial imitation learning, **GAIL**, the paper's eq. 4:
#
# $$
# \min_\pi \max_D \ -\lambda H(\pi) + \mathbb{E}_{\pi_E}[\log D(s, a)] + \mathbb{E}_\pi[\log (1 - D(s, a))].
# $$ (taxi-gail)
#
# With only ten actions there is no need to sample one. Both players can sum over all ten. In the code,
# `softplus(logit)` is $-\log(1 - D)$, and `ahead` is the discounted gain that an action leads to later,
# which is 0 unless the policy drives.

# %% tags=["hide-input"]
chapter.source(gail.discriminator_loss, gail.policy_gain)

# %% [markdown]
# ## A game with one state
#
# For a fixed policy the best classifier is $D = \pi_E / (\pi_E + \pi)$, so the game should end at
# $\pi = \pi_E$ and $D = 1/2$. Let us play it, in a world with one state and three actions.
#
# We try two classifiers. The plain one has a free logit $f(s, a)$. The other is also told what the policy
# thinks, as in AIRL (Fu, Luo and Levine, 2018). For $n$ actions,
#
# $$
# \operatorname{logit} D(s, a) = f(s, a) - \log \big(n\, \pi(a \mid s)\big).
# $$ (taxi-airl)

# %%
expert = torch.tensor([[0.6, 0.3, 0.1]])


def play(knows_policy):
    logits, f = (torch.zeros(1, 3, requires_grad=True) for _ in range(2))
    optimiser, path = torch.optim.SGD([logits, f], lr=0.5), []
    for _ in range(300):
        log_policy = logits.log_softmax(1)
        d = gail.discriminator_logit(f, log_policy, knows_policy)
        gain = gail.policy_gain(d, log_policy, ahead=0, entropy=0)
        optimiser.zero_grad()
        (gail.discriminator_loss(d, expert, d, log_policy.exp()) - gain.sum()).backward()
        optimiser.step()
        path.append(log_policy.detach().exp()[0].tolist())
    return path


# %% tags=["hide-input"]
figure, panels = plt.subplots(1, 2, figsize=(8, 2.5), sharey=True)
for axes, knows, title in zip(panels, (False, True), ("plain classifier", "told the policy"), strict=True):
    axes.plot(play(knows))
    axes.hlines(expert[0], 0, 300, color=style.GREY, linestyle=":", linewidth=1)
    axes.set(title=title, xlabel="step")
panels[0].set_ylabel("probability of each action")
chapter.show(
    figure,
    "**Both games end on the expert's probabilities (dotted), but the plain one overshoots.**",
    alt="Two plots of three curves. On the left they swing past their targets; on the right they glide in.",
)

# %% [markdown]
# The plain classifier chases a target that moves whenever the policy does, and the two circle each other.
# In {eq}`taxi-airl` the best $f$ is $\log(n\,\pi_E)$ whatever the policy does, so there is nothing to
# chase.
#
# It also leaves something to explain. At the end of the game $D$ is one half everywhere and says nothing,
# while $f$ is high where the expert often acts. Our **reward net** is the logistic function of $f$: ten
# scores between 0 and 1, where higher means more like the drivers. So it is a second estimate of their
# policy, and no estimate of their income.
#
# ## The real game
#
# Each net has three convolutions and three dense layers. The last expectation in {eq}`taxi-gail` needs
# states, and there are two places to get them:
#
# - **Expert states** are those that drivers really visited. The policy is judged on its next action alone.
# - **Rollouts** let the policy drive, so it meets the states that its own mistakes lead to, and is credited
#   with what follows. This needs a simulator, which is also a Gymnasium environment:

# %%
env = taxi.SeekingEnv(city)
observation, info = env.reset(seed=0)
observation, reward, terminated, truncated, info = env.step(taxi.ACTIONS.index("pickup"))
print(f"{observation.shape=}, {terminated=}")

# %% [markdown]
# Its searches start where real ones did, and its moves go as far as real ones.
# `taxi.train(city, taxi.PRESETS["default"])` plays the game, and `xgail train` does so from a shell. It
# takes {glue:text}`taxi.default.cpu_minutes:.0f` minutes on two cores. We score a policy by the **negative
# log-likelihood** of the decisions on held-out days, $\text{NLL} = -\operatorname{mean} \log \pi(a \mid s)$.
# Lower is better, and a blind guess scores $\log 10 = 2.303$.

# %% tags=["hide-input"]
fit = chapter.recompute(learning.fit).figures
NAMES = {
    "frequencies": "action frequencies",
    "cell_table": "count table by cell",
    "cell_time_table": "count table by cell and time",
    "paper": "GAIL, the paper's settings",
    "plain": "GAIL, plain classifier",
    "rollouts": "GAIL, rollouts",
    "cloning": "behaviour cloning",
    "default": "GAIL, expert states (default)",
}
figure, (everything, close) = plt.subplots(1, 2, figsize=(8, 3.2))
for name in ("default", "rollouts", "cloning", "plain", "paper"):
    log = training.details[name]
    everything.plot(log["steps"], log["validation_nll"], label=NAMES[name])
    close.plot(log["steps"], log["validation_nll"])
held_out = city.validation
everything.axhline(
    nll(action_frequencies(city)(held_out.states), held_out.counts),
    color="k",
    ls=":",
    label=NAMES["frequencies"],
)
everything.set(xlabel="updates", ylabel="NLL on validation days", ylim=(1.45, 2.35))
close.set(xlabel="updates", ylim=(1.48, 1.58), title="closer")
for axes in (everything, close):
    axes.locator_params("x", nbins=5)
figure.legend(loc="outside upper center", ncols=3)
chapter.show(
    figure,
    "**Settings decide whether anything is learned.** The plain classifier swings wildly, and the paper's "
    "settings level off short of action frequencies.",
    alt="Five learning curves. Three fall to about 1.49, and two stay far above.",
)

# %% [markdown]
# ## Against a lookup table
#
# A network that loses to a plain count of actions in each cell has learned nothing worth explaining. So we
# line up three tables, with their smoothing tuned on validation days, and **behaviour cloning**: the same
# network, trained on the NLL itself with no adversary. *Gap closed* is 0 at the first table and 1 at the
# third.

# %% tags=["hide-input"]
scores = training.figures | fit
floor, table = fit["taxi.frequencies.nll"], fit["taxi.cell_time_table.nll"]


def cell(name, style=".3f"):
    return quote(scores, name, style) if name in scores else ""


chapter.table(
    ("Test days", "NLL", "Directions alone", "Gap closed", "Over 5 seeds (95% interval)"),
    [
        (
            label,
            cell(f"taxi.{name}.nll"),
            cell(f"taxi.{name}.direction_nll"),
            f"{(floor - scores[f'taxi.{name}.nll']) / (floor - table):.3f}",
            cell(f"taxi.seeds.{name}.gap_closed"),
        )
        for name, label in NAMES.items()
    ],
)

# %% [markdown]
# The default policy beats the table by cell and closes {glue:text}`taxi.gap_closed:.1%` of the gap. It does
# not beat the best table. The column for directions scores only *which way* a moving taxi goes, so the fit
# is not just a knack for predicting "stay".
#
# Three results are less flattering to the method. Cloning does nearly as well with no game at all. Eq. 4's
# plain classifier loses to the table by cell. And our reading of the paper's own settings ends worse than
# action frequencies, which ignore the observation. That last one is weak evidence: the paper gives no widths
# or batch size, so we took the tiny widths of the authors' code (3, 2 and 2 maps) and 10,000 updates.
#
# ## Try to prove it wrong
#
# A policy can be right about each next step and still drift, as small errors pile up. So we let each one
# drive 20,000 searches, five times over, and compare them with the real searches of the test days.

# %% tags=["hide-input"]
driving = chapter.stored(learning.driving)
visits = {"real drivers": real_visits(city)}
visits |= {NAMES[name]: driving.details[name]["visits"] for name in ("default", "frequencies")}
figure, panels = plt.subplots(1, 3, figsize=(8, 4.2))
for axes, (name, counts) in zip(panels, visits.items(), strict=True):
    share = np.maximum(100 * np.divide(counts, np.sum(counts)), 1e-3)
    maps.draw_city(axes, city, share, label="share of visits (%)", norm="log", vmin=1e-3, vmax=5, names=4)
    axes.set_title(name)
chapter.show(
    figure,
    "**Left to drive, the policy goes where drivers go.** A taxi that follows only the overall action "
    "frequencies starts from the same places and wanders off.",
    alt="Three maps of San Francisco. The first two are alike, and the third is more spread out.",
)
scores = driving.figures
chapter.table(
    ("Driver", "Visits in the wrong cell", "Error in length (minutes)", "Mean length (minutes)"),
    [
        (
            label,
            cell(f"taxi.{name}.visit_distance", ".1%"),
            *(cell(f"taxi.{name}.{m}", ".2f") for m in measures),
        )
        for name, label in NAMES.items()
        for measures in [("length_distance", "mean_length")]
        if f"taxi.{name}.visit_distance" in scores
    ],
)
chapter.quote({"taxi.real_length": learning.statistics(chapter.lab).figures["taxi.city.mean_length"]})

# %% [markdown]
# The first column is the total variation distance between the maps of visits, and the second is the earth
# mover's distance between episode lengths. Real searches last {glue:text}`taxi.real_length:.1f` minutes on
# average.
#
# The default policy does not drift: it lands as near to the real visits as the count tables do. Training on
# rollouts is meant to cure drift, and here it buys nothing, because the fleet has already visited nearly
# every state that a mistake could lead to. Episode lengths prove little, since even blind frequencies get
# them right.

# %% [markdown]
# ## Where we depart from the paper
#
# - **The classifier is told the policy's probabilities**, as in {eq}`taxi-airl`. A plain one collapses at our
#   learning rate, and at the gentler rate shown here it is still far behind.
# - **Our reward is high on the expert's actions.** The paper's eq. 4 has it the other way round, against
#   its own section 4.
# - **The default policy learns at expert states**, where it fits best. The paper describes reinforcement
#   learning; that is our `rollouts` preset. The authors' released code also learns at expert states.
# - **Both players sum over the ten actions** instead of sampling one.
# - **The default nets are wider**, stride where the paper pools, use leaky ReLUs, and read channel 0 in a
#   dense layer, since it is a list and not a map. The `paper` preset keeps appendix A.2's layers and
#   learning rate, with widths and an epoch size that the paper does not state.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: the best classifier
# :label: taxi-best-classifier
#
# In one state, the classifier maximises $\sum_a \pi_E(a) \log D(a) + \pi(a) \log(1 - D(a))$. Find the best
# $D$. Then find the $f$ of {eq}`taxi-airl` that gives it. What does the reward net say about an action that
# drivers take one time in ten?
# ```
#
# ```{solution-start} taxi-best-classifier
# :class: dropdown
# ```
#
# Each action is a separate problem, $\pi_E / D = \pi / (1 - D)$, so $D = \pi_E / (\pi_E + \pi)$ and its
# logit is $\log \pi_E - \log \pi$. Hence $f = \log(n\,\pi_E)$, with no $\pi$ left in it. With ten actions,
# one taken one time in ten has $f = 0$ and a score of one half.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: the value of the game
# :label: taxi-game-value
#
# Write `game_value(expert, policy)`: the sum in the last exercise, at the best $D$. What is it when the two
# agree? The Jensen-Shannon divergence is half of its excess over that.
# ```
#
# ```{solution-start} taxi-game-value
# :class: dropdown
# ```


# %% tags=["solution"]
def game_value(expert, policy):
    """The classifier's best objective, for two arrays (n,) of positive probabilities."""
    d = expert / (expert + policy)
    return expert @ np.log(d) + policy @ np.log(1 - d)


# %% [markdown]
# When they agree, $D = 1/2$ and the value is $-\log 4$.
#
# ```{solution-end}
# ```

# %% tags=["check"]
check(game_value)

# %% [markdown]
# ```{exercise} Interpret: why not the table?
# :label: taxi-why-a-net
#
# The count table by cell and time fits as well as any network here, and takes a second to build. Why train
# a network at all? And what should the table's success make you doubt?
# ```
#
# ```{solution-start} taxi-why-a-net
# :class: dropdown
# ```
#
# The table cannot answer "what if there were more pickups to the north?", and has nothing to say in a cell
# that it never saw. The network can. But the table shows that place and time alone are enough to fit the
# data, so a good fit is no evidence that the network, or the drivers, respond to traffic.
#
# ```{solution-end}
# ```
