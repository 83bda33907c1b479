# %% [markdown]
# # Learning the strategy
#
# We cannot question the drivers, so we build a stand-in: a network that decides as they do. Everything that
# later chapters say about drivers leans on this network. How good a copy is it, and how much of it is mere
# habit?

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import torch
from torch.nn.functional import softplus

from xgail_lib import taxi
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.claims import quote
from xgail_lib.course.studies.taxi import devices, history, learning, rivals
from xgail_lib.exercises import check
from xgail_lib.taxi.learning import gail
from xgail_lib.taxi.learning.evaluation import given_a_move, nll, predict, real_visits
from xgail_lib.taxi.world.grid import STEPS
from xgail_lib.viz import maps, style

chapter = Chapter(profile, device, budget)
training = chapter.stored(learning.training)
chapter.stored(devices.gpu_and_cpu)
city = taxi.load_city()
observe = taxi.Observer(city, chapter.device)
policy = taxi.load_strategy(city=city, device=chapter.device).policy

test, space = city.with_heading["test"], city.space
there = test.where(space.cell(test.states) == space.cell(city.state_at("16th Street Station", "12:00")))
figure, panels = plt.subplots(1, 3, figsize=(8, 2.7), sharey=True)
for axes, heading in zip(panels, ("north", "east", "south"), strict=True):
    states, counts = there.where(space.heading(there.states) == taxi.ACTIONS.index(heading))
    learned = np.average(predict(policy, observe, states), 0, counts.sum(1))
    maps.draw_actions(axes, {"drivers": counts.sum(0) / counts.sum(), "network": learned})
    axes.set_title(f"arrived heading {heading}")
    axes.tick_params("x", labelsize=7)
    axes.label_outer()
for axes in panels[1:]:
    axes.get_legend().remove()
chapter.show(
    figure,
    "**One place, three ways of arriving.** A taxi that leaves 16th Street Station tends to keep its "
    "heading, and the network has learned that. The drivers' bars come from days that it never saw.",
    alt="Three bar charts of ten actions, each with another peak. In each, the drivers' and the network's "
    "bars nearly match.",
)

# %% [markdown]
# **You will learn** why imitation can be played as a game between two networks, how to write that game's
# training loop, how to keep habit apart from taste, and how to judge a policy against a lookup table.
#
# **You need** states, actions and observations, from {doc}`01_gps_to_decisions`.
#
# **It takes** about 75 minutes to study, and under a minute to run.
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
# With only ten actions there is no need to sample one: both players can sum over all ten. The classifier
# gives a logit $d$, so that $-\log D = \operatorname{softplus}(-d)$ and
# $-\log(1 - D) = \operatorname{softplus}(d)$. Here are the two players' losses, as one sum. Each `detach`
# keeps a player from moving the other.


# %%
def gail_loss(d, log_pi, pi_expert, entropy=0.01):
    """All three are (states, actions)."""
    pi = log_pi.exp()
    classifier = pi_expert * softplus(-d) + pi.detach() * softplus(d)
    reward = softplus(d.detach()) - np.log(2)  # 0 once the classifier cannot tell the two apart
    player = -pi * (reward - entropy * log_pi)
    return (classifier + player).sum(1).mean()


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
        log_pi = logits.log_softmax(1)
        d = f - log_pi.detach() - np.log(3) if knows_policy else f
        optimiser.zero_grad()
        gail_loss(d, log_pi, expert, entropy=0).backward()
        optimiser.step()
        path.append(log_pi.detach().exp()[0].tolist())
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
# ## Habit and taste
#
# Streets run one way, some turns are banned, and a taxi that is going north mostly keeps going north. None
# of that is a liking for pickups, but a net that sees only maps must explain it by the maps. So we give it
# a place of its own. Let $\bar O$ be the maps at their usual level, each cell's mean over the week. Then
#
# $$
# \pi(a \mid s) \propto \exp \Big(
# \underbrace{h_a(\text{cell}, \text{time}, \text{heading}, \text{standing})}_{\text{habit}}
# + \underbrace{w_a \cdot (O - \bar O)}_{\text{taste}} \Big).
# $$ (taxi-habit-taste)
#
# The **habit** sees no map. The **taste** sees only what is unusual on the maps at this hour, and uses the
# same weights $w$ at every place. A lasting feature of a place, such as a station that is always busy,
# counts as habit: no data could tell it from the layout of the streets.
#
# ## The whole game, from scratch
#
# We start where the answer is known. In this *simulated* city, drivers like pickups, dislike speed, and
# ignore volume and waiting. Our smallest version of {eq}`taxi-habit-taste` has two tables for the habit, and
# one weight for each map, on the cell that a move leads to.

# %%
toy = taxi.SimulatedCity(seed=0, taxis=80, feedback=0, hidden=0).prepare()
look = taxi.Observer(toy)
swing = torch.as_tensor((look.maps - look.usual_maps).std((0, 2, 3)))[:, None]  # of each map


def decisions(split):
    states, counts = map(torch.as_tensor, toy.with_heading[split])
    down, across = 7 + STEPS[:8].T  # the driver is at row 7, column 7
    ahead = [(look(some) - look.usual(some))[:, 1:, down, across] for some in states.split(2000)]
    return toy.space.cell(states), toy.space.heading(states), torch.cat(ahead) / swing, counts


class Logits(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.by_cell = torch.nn.Parameter(torch.zeros(toy.grid.cells, 10))
        self.by_heading = torch.nn.Parameter(torch.zeros(9, 10))
        self.w = torch.nn.Parameter(torch.zeros(4))

    def forward(self, cell, heading, ahead):
        habit = self.by_cell[cell] + self.by_heading[heading]
        taste = self.w @ ahead  # (states, 8 directions)
        return habit + torch.nn.functional.pad(taste, (0, 2))


# %% [markdown]
# The policy and the reward net are two copies of it. Each round draws states that the drivers visited, and
# moves both players one step.

# %%
*seen, counts = decisions("train")
pi_net, f_net = Logits(), Logits()
optimiser = torch.optim.Adam([*pi_net.parameters(), *f_net.parameters()], lr=0.03)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 300)
draws = np.random.default_rng(0).choice(len(counts), (300, 1024), p=counts.sum(1).numpy() / int(counts.sum()))

for rows in torch.as_tensor(draws):
    batch = [part[rows] for part in seen]
    pi_expert = counts[rows] / counts[rows].sum(1, keepdim=True)
    log_pi = pi_net(*batch).log_softmax(1)
    d = f_net(*batch) - log_pi.detach() - np.log(10)
    loss = gail_loss(d, log_pi, pi_expert)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    schedule.step()

for name, weight in zip(taxi.TRAFFIC, pi_net.w.tolist(), strict=True):
    print(f"{name:8} {weight:+.2f}")

# %% [markdown]
# Both planted tastes come out with the right sign. But volume and waiting, which these drivers ignore, get
# weights too, nearly as large as that of pickups. A weight alone is no proof of a taste. This city has its
# feedback turned off; a real city's maps also record the drivers' own choices. We come back to that below.
#
# `taxi.train` plays the same game in one call. Its habit adds a small network, which lets the hour and the
# time spent standing change what a place does. Its taste weighs the whole window: the nearest 5 × 5 cells
# one by one, and the rest in blocks. We score both by the **negative log-likelihood** of the decisions on
# held-out days, $\text{NLL} = -\operatorname{mean} \log \pi(a \mid s)$. Lower is better, and a blind guess
# scores $\log 10 = 2.30$.

# %%
trained = taxi.train(toy, device="cpu", progress=False).policy

*seen, counts = decisions("test")
ours = nll(pi_net(*seen).softmax(1).detach().numpy(), counts.numpy())
theirs = nll(predict(trained, look, toy.with_heading["test"].states), counts.numpy())
print(f"NLL from scratch {ours:.2f}, from the library {theirs:.2f}")

# The library has the same loss, finds the same tastes, and fits at least as well.
same = gail.discriminator_loss(d, pi_expert, d, log_pi.exp()) - gail.policy_gain(d, log_pi, 0, 0.01).mean()
pulls = taxi.pulls(trained, look, toy.sample_states(20)).mean(0)
assert torch.isclose(loss, same) and theirs < ours
assert pi_net.w[0] > 0 > pi_net.w[2] and pulls[0] > 0 > pulls[2]

# %% [markdown]
# ## San Francisco
#
# Neighbouring windows overlap, so the library applies the taste to the whole city at once, as a convolution,
# and shares it among all the decisions of a half hour. Training takes
# {glue:text}`taxi.default.seconds:.0f` processor seconds. The result can still be called on one window, and
# gives its two parts:

# %%
state = city.state_at("16th Street Station", "18:50", heading="north")
habit, taste = policy.parts(observe([state]))
assert torch.allclose(policy(observe([state])), (habit + taste).softmax(1))
assert torch.allclose(policy(observe.usual([state])), habit.softmax(1))

north = taxi.ACTIONS.index("north")
by_habit, with_taste = (given_a_move(logits.softmax(1))[0, north] for logits in (habit, habit + taste))
print(f"Of the moves, {by_habit:.1%} go on north by habit, and {with_taste:.1%} with this hour's traffic.")

# %% [markdown]
# A fifth of its training decisions have their heading hidden. So a state without a heading gets an answer
# too, which stands for all the taxis at that place and time.
#
# ## Against a lookup table
#
# A network that loses to a plain count of actions has learned nothing worth explaining. So we line up six
# tables, each smoothed toward a coarser one by an amount chosen on validation days. *Gap closed* is 0 at the
# first and 1 at the best. Two **rivals** start from that best table and may improve on it with the maps: a
# conditional logit, and gradient-boosted trees. **Behaviour cloning** is our own network, trained on the
# NLL itself with no adversary. With **rollouts**, the policy drives through a simulator while it learns, and
# is credited with what follows from each action.

# %% tags=["hide-input"]
fit = chapter.recompute(learning.fit).figures
scores = training.figures | fit | chapter.stored(rivals.rivals).figures
NAMES = learning.TABLES | {
    "logit": "conditional logit",
    "trees": "boosted trees",
    "default": "GAIL, habit and taste (default)",
    "habit_alone": "the default, with its taste switched off",
    "heading_hidden": "the default, not told the heading",
    "cloning": "behaviour cloning",
    "rollouts": "GAIL, rollouts",
    "plain": "GAIL, plain classifier",
    "paper_observation": "GAIL, the paper's observation",
}
floor, table = fit["taxi.frequencies.nll"], fit["taxi.best_table.nll"]


def entry(name, style=".3f"):
    return quote(scores, name, style) if name in scores else ""


chapter.table(
    ("Test days", "NLL", "Directions alone", "Gap closed", "Over 3 seeds (95% interval)"),
    [
        (
            label,
            entry(f"taxi.{name}.nll"),
            entry(f"taxi.{name}.direction_nll"),
            f"{(floor - scores[f'taxi.{name}.nll']) / (floor - table):.3f}",
            entry(f"taxi.seeds.{name}.gap_closed"),
        )
        for name, label in NAMES.items()
    ],
)

# %% [markdown]
# The default policy beats the best table, with a gap closed of {glue:text}`taxi.gap_closed:.3f`. Its lead is
# small but sure: {glue:text}`taxi.lead_over_table:.4f` nats a decision
# ({glue:text}`taxi.lead_over_table.low:.4f` to {glue:text}`taxi.lead_over_table.high:.4f`, counting cells as
# independent).
#
# **Nearly all of the fit is habit.** Switch the taste off, and the NLL rises only from
# {glue:text}`taxi.default.nll:.3f` to {glue:text}`taxi.habit_alone.nll:.3f`. Hide the heading, and it rises
# to {glue:text}`taxi.heading_hidden.nll:.3f`, about where the paper's observation ends.
#
# The other rows do not flatter GAIL. Boosted trees fit best of all, though they cannot be differentiated
# and have no parts to read. Cloning beats the game, in less time. Rollouts fit worse, and do not reach the
# best table. And eq. 4's plain classifier loses even to the table by cell, at the better of the two
# learning rates that we tried for it.

# %% tags=["hide-input"]
figure, (everything, close) = plt.subplots(1, 2, figsize=(8, 3.2))
for name in ("default", "cloning", "rollouts", "plain", "paper_observation"):
    log = training.details[name]
    everything.plot(log["steps"], log["validation_nll"], label=NAMES[name])
    close.plot(log["steps"], log["validation_nll"])
everything.set(xlabel="updates", ylabel="NLL on a sample of validation days", ylim=(1.25, 2.4))
close.set(xlabel="updates", ylim=(1.29, 1.41), xlim=(0, 1650), title="closer")
figure.legend(loc="outside upper center", ncols=3)
chapter.show(
    figure,
    "**The heading matters more than the way of training, but for the plain classifier.** It stalls "
    "at this gentle learning rate, and diverges at ten times as much.",
    alt="Five learning curves. Three fall to about 1.3, one to 1.5, and one stalls near 1.75.",
)
older = chapter.stored(history.older_history)
# %% [markdown]
# ## Try to prove it wrong
#
# **Is the heading a leak?** A taxi's position at each minute is interpolated toward its next fix, so its
# latest move holds a little of the next one. We counted the best table again, with heading and standing time
# taken one minute earlier. Its NLL rises from {glue:text}`taxi.history.latest.nll:.3f` to
# {glue:text}`taxi.history.older.nll:.3f`, against {glue:text}`taxi.history.none.nll:.3f` with no heading. So
# {glue:text}`taxi.history.kept.nll:.0%` of the gain survives. At least that much is real, since an older
# heading would know less even if nothing leaked.
#
# **Does it drift?** A policy can be right about each next step and still go astray, as small errors pile up.
# So we let each one drive 10,000 searches, three times over, and compare them with the real searches of the
# test days. The simulator's searches start where real ones did, and its moves go as far as real ones. It is
# also a Gymnasium environment, `taxi.SeekingEnv`.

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
            entry(f"taxi.{name}.visit_distance", ".1%"),
            *(entry(f"taxi.{name}.{m}", ".2f") for m in measures),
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
# average. The default policy does not drift: it lands about as near to the real visits as the tables do.
# Rollouts are meant to cure drift, and here they buy nothing, because the fleet has already visited nearly
# every state that a mistake could lead to.
#
# **Is the taste the drivers' own?** Here are its weights for going north. Those for the other directions
# along the grid are the same, turned.

# %% tags=["hide-input"]
near, _ = policy.logits.taste.kernels().cpu().numpy()
figure, panels = plt.subplots(1, 4, figsize=(8, 2.2))
limit = np.abs(near[north]).max()
for axes, name, weights in zip(panels, taxi.TRAFFIC, near[north], strict=True):
    image = axes.imshow(weights, cmap=style.SIGNED, vmin=-limit, vmax=limit)
    axes.plot(2, 2, "k^")
    axes.set(title=name, xticks=[], yticks=[])
figure.colorbar(image, ax=panels, label="logits for a usual swing", shrink=0.85)
chapter.show(
    figure,
    "**The policy's strongest taste is for volume in the cell ahead.** The triangle is the taxi, with the "
    "5 × 5 nearest cells round it. Red raises the chance of going north, and blue lowers it.",
    alt="Four small grids. The volume grid has one dark red cell just north of the middle.",
)

# %% [markdown]
# Do drivers seek out traffic? The volume map counts taxis, these very taxis among them. At an hour when many
# go north from here, the cell to the north is busy *because* they do. Such a weight would predict well
# even if no driver cared. So a good fit earns no verdict about drivers:
# {doc}`05_retesting_the_findings` asks for more.
#
# ## Where we depart from the paper
#
# - **The default policy sees the heading and the time spent standing, and has the form of
#   {eq}`taxi-habit-taste`.** The paper's is one convolutional net on place, time and maps. That is our
#   `paper-observation` preset, on which chapters 3 to 6 retest the paper's methods. It strides where the
#   paper pools, uses leaky ReLUs, and reads channel 0 in a dense layer, since that is a list and not a map.
# - **The classifier is told the policy's probabilities**, as in {eq}`taxi-airl`.
# - **Our reward is high on the expert's actions.** The paper's eq. 4 has it the other way round, against
#   its own section 4.
# - **The default policy learns at the drivers' own states.** The paper describes reinforcement learning;
#   that is our `rollouts` preset. The authors' released code also learns at the drivers' states.
# - **Both players sum over the ten actions** instead of sampling one.
# - **We have not run appendix A.2's 200 epochs, and cannot say whether they would learn this city.** In
#   batches of 128 they are {glue:text}`taxi.paper.million_updates_in_all:.1f` million updates, or
#   {glue:text}`taxi.paper.days_in_all:.1f` days on one core. We ran {glue:text}`taxi.paper.updates:.0f`, to
#   time the `paper` preset. Its layers are not what stands in the way: cloned at an ordinary learning rate
#   for {glue:text}`taxi.paper_layers.updates:,.0f` updates, they reach an NLL of
#   {glue:text}`taxi.paper_layers.nll:.3f`, well past action frequencies. The paper gives no widths or batch
#   size, so we took the widths of the authors' code (3, 2 and 2 maps).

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
# The best count table fits almost as well as any network here, and takes a second to build. Why train a
# network at all? And what should the table's success make you doubt?
# ```
#
# ```{solution-start} taxi-why-a-net
# :class: dropdown
# ```
#
# The table cannot answer "what if there were more pickups to the north?", and the network can. But the table
# shows that place, heading and time are nearly enough to fit the data, so a good fit is no evidence that the
# drivers respond to traffic.
#
# ```{solution-end}
# ```
