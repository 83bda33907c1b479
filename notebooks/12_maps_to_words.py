# %% [markdown]
# # From maps to words
#
# xGAIL explains a taxi with heat maps, and leaves a person to tell the story. Ms. Pac-Man tells her own, in a
# sentence. Can a taxi policy do that too, and would the sentence be true of the drivers?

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
from xgail_lib.course.studies.explorers import city_views
from xgail_lib.course.studies.taxi import words
from xgail_lib.exercises import check
from xgail_lib.taxi.explaining import sentences
from xgail_lib.taxi.explaining.interventions import sectors
from xgail_lib.viz import explorers, maps, style
from xgail_lib.viz.report_figures import draw_reasons

chapter = Chapter(profile, device, budget)
chapter.quote({"words.least_effect": sentences.LEAST_EFFECT})

city = taxi.load_city()
observe = taxi.Observer(city, chapter.device)
policy = taxi.load_strategy(city=city, device=chapter.device).policy

# The example is the first named place whose sentence gives a reason, at the paper's time of day.
for place in city.places:
    state = city.state_at(place.name, "18:50", heading="north")
    if (sentence := taxi.describe(policy, observe, state)).clauses:
        break
figure, panels = maps.channel_grid(["At this hour", "What it adds"], extra=0.3)
maps.draw_traffic(panels[0], observe, state, observe(state), action=sentence.direction, names=3)
draw_reasons(panels[1], observe, state, sentence)
chapter.show(
    figure,
    f"**“{sentence.text}”** A vacant taxi at {place.name} on a weekday. Red cells in the lower row make that "
    "direction likelier than usual, and the yellow outline is what the sentence is about. Volume moves the "
    "policy even more, but we will see why the sentence leaves it out.",
    alt="Four traffic maps round a driver, above four importance maps in which a small region is outlined.",
)

# %% [markdown]
# **You will learn** how to split a decision into habit and taste, how to turn the taste into a sentence whose
# every reason has been tested, and how often such sentences match a rule that we planted.
#
# **You need** the policy of {doc}`02_learning_the_strategy`, and verified reasons from
# {doc}`09_rules_to_sentences`.
#
# **It takes** about 35 minutes to study, and under a minute to run.
#
# ## Ask it yourself
#
# Click a place, then choose a time and a direction. Compare the sentence with the maps under it: does it name
# the region that you would have picked? In JupyterLab you can click any street, at any time and heading.

# %% tags=["hide-input"]
chapter.stored(city_views)
explorers.city()

# %% [markdown]
# ## Habit first
#
# A vacant taxi often stays in its cell or picks someone up, and neither is much of a choice. So we explain
# the direction $d$ *given that the taxi moves*. For an observation $O$ its chance is
#
# $$
# p(O) = \frac{\pi(d \mid O)}{\sum_{d'=0}^{7} \pi(d' \mid O)} .
# $$ (words-support)
#
# Let $\bar O$ be the same observation with every cell of every map at its own mean over the week. The
# *habit* is $p(\bar O)$: what taxis do here, arriving this way, when nothing is unusual. All that the maps
# can explain is the difference, $p(O) - p(\bar O)$.

# %%
seen, usual, way = observe(state), observe.usual(state), sentence.direction


def chance(observation):
    moves = policy(observation[None])[0, :8]
    return float(moves[way] / moves.sum())


print(f"habit {chance(usual):.1%}, and at this hour {chance(seen):.1%}")

# %% [markdown]
# ## Then a reason, tested
#
# Pac-Man's verified sentences never needed a maze. They need three things, and a taxi has each of them.
#
# | A sentence needs | Ms. Pac-Man | A taxi |
# |---|---|---|
# | things to talk about | ghosts, pellets, dots | regions of one map that are above or below their usual |
# | the *support* for a decision | the move's lead in $Q$ | the odds of the direction |
# | a way to take a thing away | delete it from the game's memory | set it to its usual level |
#
# A region $R$ is a set of cells in one map. Let $O_R$ be $O$ with those cells set to their usual level. The
# support is the odds of $d$, and the *effect* of $R$ is the share of the odds that goes with it:
#
# $$
# o(O) = \frac{p(O)}{1 - p(O)}, \qquad e(R) = 1 - \frac{o(O_R)}{o(O)} .
# $$ (words-effect)


# %%
def effect(channel, cells):
    without = seen.clone()
    without[channel][cells] = usual[channel][cells]
    before, after = chance(seen), chance(without)
    return 1 - (after / (1 - after)) / (before / (1 - before))


# %% [markdown]
# A game comes with objects. A map does not, so we have to cut them out. The plainest way is to try each map
# on each side of the taxi, taking the cells above their usual level apart from those below.

# %%
sides = torch.as_tensor(sectors(7), device=seen.device)  # (8, 15, 15)
candidates = []
for channel, name in enumerate(taxi.TRAFFIC, 1):
    above = seen[channel] > usual[channel]
    for side, compass in zip(sides, taxi.ACTIONS, strict=False):
        for level, cells in (("high", side & above), ("low", side & ~above)):
            candidates.append((effect(channel, cells), f"{level} {name} to the {compass}"))

for share, phrase in sorted(candidates, reverse=True)[:4]:
    print(f"{share:5.1%} of the odds: {phrase}")

# %% [markdown]
# Each line is true of the *policy*. But a reader will hear it as a claim about *drivers*, and the taxis
# themselves make the maps. Volume is high wherever vacant taxis chose to go, so a net predicts well by
# following it, whatever drivers think of traffic. {doc}`14_what_people_want` shows how to tell a taste from
# that echo. So `taxi.describe` keeps a candidate only if it passes three tests.
#
# 1. **Drivers have the taste.** Their own choices must show that they go toward that map, or away from it,
#    however it is measured. A region that draws them must lie ahead, and one that repels them must lie
#    aside or behind.
# 2. **The policy has it too.** Raising that map on each side in turn must move the policy the same way on
#    average. This throws out the quirks of a trained net.
# 3. **The region matters.** Its effect must be at least {glue:text}`words.least_effect:.0%`.
#
# It cuts finer regions than ours, from an importance map, by calling `explain.describe`
# ({doc}`13_your_own_data`). A region is named after a place in or beside it, and otherwise by the compass.
# Its figures are those of our two functions:

# %%
sentence = taxi.describe(policy, observe, state)
assert np.allclose([sentence.usually, sentence.chance], [chance(usual), chance(seen)], atol=1e-4)
for clause in sentence.clauses:
    region = clause.subject
    assert abs(clause.effect - effect(region.channel, torch.as_tensor(region.cells))) < 1e-3
print(*sentence.evidence(), sep="\n")

# %% [markdown]
# ## A policy whose reasons we know
#
# This driver likes pickups, dislikes waiting, and looks at nothing else. We put it in real San Francisco
# traffic, where busy streets and pickups go together, and allow the explainer to name any of the four maps.

# %%
ahead = torch.tensor(sectors() / sectors().sum((1, 2), keepdims=True)).float()  # (8, 15, 15)
likes = torch.tensor([0.0, 6, 0, 0, -6])  # channel 0, pickups, volume, speed, waiting


def toy(observations):
    return torch.einsum("nchw,c,dhw->nd", observations.cpu(), likes, ahead).softmax(1)


allowed = {"pickups": 1, "volume": 1, "speed": -1, "waiting": -1}
for name in ("the Castro", "the Marina", "General Hospital"):
    said = taxi.describe(toy, observe, city.state_at(name, "18:50"), tastes=allowed)
    print(f"{name}: {'; '.join(clause.phrase for clause in said.clauses) or 'no reason'}")

# %% [markdown]
# It never mentions volume or speed, and it cannot: changing a map that the policy does not read has an
# effect of exactly zero.
#
# ## San Francisco, in words
#
# Now the learned policy, at one corner. Habit depends on both the heading and the hour. Where there are
# enough moves, a sentence ends with what drivers did on days that the policy never trained on, within an
# hour or so of that time. The points need not add up to the gap from habit, since the policy also reads maps
# that we may not name.
# `xgail explain --at "Powell Station" --time 18:50 --heading west` prints the third row.

# %%
rows = []
for heading, time in (("north", "08:30"), ("north", "18:50"), ("west", "18:50"), (None, "18:50")):
    said = taxi.describe(policy, observe, city.state_at("Powell Station", time, heading=heading))
    rows.append((heading or "any", said.text))
chapter.table(["Last move", "Sentence"], rows)

# %% [markdown]
# ## Try to catch it lying
#
# To test a claim about drivers we need drivers whose minds we can read, so we go to simulated cities. In six
# of them drivers have two tastes each, and in six more they ignore all four maps. In all twelve they also
# have habits and follow a hidden field, and the maps record their choices. We learn a policy in each, and ask
# it about moves made on held-out days, the unlikely ones included. We designed the sentences on other cities.
#
# A clause counts as right only if the same change, made to the simulator's true field in the same cells,
# lowers the *true* chance of that move. The wrong map, the wrong sign and the wrong place all count against
# it. As a rival we drop the first test, and take the policy's word for what drivers like.

# %% tags=["hide-input"]
planted = chapter.stored(words.planted_sentences).figures
speakers = {"ours": "All three tests", "policy_alone": "The policy's word", "untrained": "An untrained net"}
speakers["guess"] = "A guess"
scores = {
    "precision": "Reasons that are right",
    "coverage": "Moves that get a reason",
    "indifferent": "The same, for indifferent drivers",
}


def score(name):
    name = f"taxi.sentences.{name}"
    within = {key: min(max(value, 0), 1) for key, value in planted.items()}
    return quote(within, name, ".0%") if name in planted else "–"


chapter.table(
    ["Simulated cities", *scores.values()],
    [(label, *(score(f"{speaker}.{name}") for name in scores)) for speaker, label in speakers.items()],
)

# %% [markdown]
# Brackets hold 95% intervals over cities. With all three tests, {glue:text}`taxi.sentence_precision:.1%` of
# {glue:text}`taxi.sentences.clauses` clauses agree with the planted rule, and indifferent drivers get a
# reason for {glue:text}`taxi.sentences.ours.indifferent:.0%` of their moves. Taking the policy's word gives
# them one for {glue:text}`taxi.sentences.policy_alone.indifferent:.0%`, and every one of those is false.
# The guess names a random map and level in the cell that the taxi drove to.
#
# A harder judge sets the true field to its own daily mean, and so also asks whether the field really is
# unusual where the measured map is. It passes {glue:text}`taxi.sentences.ours.strict_precision:.0%` of our
# clauses.
#
# Real drivers have no planted rule. But we can see what the first test keeps out of San Francisco's
# sentences, and whether the policy's chances match what drivers did.

# %% tags=["hide-input"]
real = chapter.stored(words.real_sentences)
figure, (named, fit) = plt.subplots(1, 2, figsize=(style.PAGE_WIDTH, 2.7), width_ratios=(1.5, 1))
for shift, speaker, colour in ((-0.2, "policy_alone", style.GREY), (0.2, "ours", style.BLUE)):
    counts = [real.details["named"][speaker].get(name, 0) for name in taxi.TRAFFIC]
    named.bar(np.arange(4) + shift, counts, 0.4, color=colour, label=speakers[speaker])
named.set(xticks=range(4), xticklabels=taxi.TRAFFIC, ylabel="clauses")
named.legend()
predicted, moves, went = np.reshape(real.details["compared"], (-1, 3)).T
fit.scatter(100 * predicted, 100 * went / moves, np.sqrt(moves), alpha=0.5, linewidths=0)
fit.axline((0, 0), slope=1, color=style.GREY, linewidth=0.8)
fit.set(xlabel="the policy's chance (%)", ylabel="drivers on held-out days (%)", aspect=1)
chapter.show(
    figure,
    "**The policy predicts drivers well, but most of its reasons are not shown to be theirs.** "
    "Left: the maps that are named for a sample of test moves. Right: the two chances that each of those "
    "sentences quotes; larger dots rest on more moves.",
    alt="Bars of clauses by map for two speakers, and a scatter of predicted against observed shares.",
)

# %% [markdown]
# A sentence holds two reasons at most, so without the first test volume sometimes crowds pickups out.
# We give a reason for {glue:text}`taxi.real_sentences.ours.coverage:.0%` of these moves, where the policy's
# word would give one for {glue:text}`taxi.real_sentences.policy_alone.coverage:.0%`. All four maps together
# shift the chance of a move by {glue:text}`taxi.real_sentences.points_from_maps:.1f` points on average. The
# rest is habit, and a sentence that says so is better than a made-up reason.

# %% [markdown]
# ## Where we depart from the paper
#
# - **xGAIL has no sentences.** Its authors read their three findings off two pictures. We generate such
#   readings for any place, time and heading, and test each one.
# - **The second paper's sentences are about objects, and are not tested.** We talk about regions, and test
#   them as we do our verified Pac-Man sentences, without the paper's rules or its learned explainer.
# - **We explain real traffic.** xGAIL reads its findings from the synthetic observation that SpatialAM makes.
#   A sentence about 18:50 has to be about what is there at 18:50.
# - **We explain the direction given a move,** and cover a cell with its usual level, not with zero.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: why odds
# :label: words-why-odds
#
# Let $p$ be a softmax over eight logits, and suppose that taking away $R$ lowers only the logit of $d$, by
# $\delta$. Find $e(R)$. Then find what it would be with $p$ itself as the support. What happens to each as
# $p \to 1$?
# ```
#
# ```{solution-start} words-why-odds
# :class: dropdown
# ```
#
# The odds are multiplied by $\exp(-\delta)$, so $e(R) = 1 - \exp(-\delta)$ whatever $p$ is. With $p$ as the
# support it would be
#
# $$
# 1 - \frac{\exp(-\delta)}{1 - p + p \exp(-\delta)} \approx (1 - p)\,\delta \quad \text{for small } \delta ,
# $$
#
# which vanishes as $p \to 1$. The explainer would fall silent on just those moves that the policy is surest
# of. The log odds play the part that the lead in $Q$ plays for Pac-Man.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: the test behind a clause
# :label: words-region-effect
#
# Write `region_effect(policy, seen, channel, cells, direction)`, which is {eq}`words-effect` for the region
# that the booleans `cells` mark in one channel. Suppose that you have one observation and no history, so
# take that channel's mean over the window for the usual level. Leave `seen` as it was.
# ```
#
# ```{solution-start} words-region-effect
# :class: dropdown
# ```


# %% tags=["solution"]
def region_effect(policy, seen, channel, cells, direction):
    """One number, from `seen` (5, 15, 15), `cells` (15, 15), and a policy that maps N of them to (N, 10)."""
    without = seen.clone()
    without[channel][cells] = seen[channel].mean()
    moves = policy(torch.stack([seen, without]))[:, :8]
    odds = moves[:, direction] / (moves.sum(1) - moves[:, direction])
    return 1 - odds[1] / odds[0]


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
check(region_effect)

# %% [markdown]
# ```{exercise} Interpret: toward heavy traffic
# :label: words-heavy-traffic
#
# A traffic engineer skips the first test, and reads "6 points from unusually heavy traffic to the north".
# She concludes that sending more taxis down a street would attract still more. The clause passed the other
# two tests. What has been shown, and what has not?
# ```
#
# ```{solution-start} words-heavy-traffic
# :class: dropdown
# ```
#
# It has been shown that *this net* would head north less often if that part of its input were lower. In the
# data, though, the cause runs the other way: volume is high there because drivers choose that street. The net
# uses volume as a trace of their choices, and predicts well by doing so. We intervened on the net's input,
# not on the city, so the sentence says nothing about what drivers would do if the traffic were changed.
#
# ```{solution-end}
# ```
