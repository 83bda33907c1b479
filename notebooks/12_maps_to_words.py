# %% [markdown]
# # From maps to words
#
# xGAIL explains a taxi with heat maps, and leaves a person to tell the story. Ms. Pac-Man tells her own, in a
# sentence. Can a taxi policy do that too, and would the sentence be true?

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
from xgail_lib.course.studies.explorers import city_views
from xgail_lib.course.studies.taxi import words
from xgail_lib.exercises import check
from xgail_lib.explain.sentences import confirm
from xgail_lib.taxi.explaining import sentences
from xgail_lib.taxi.explaining.interventions import sectors
from xgail_lib.viz import explorers, maps, style
from xgail_lib.viz.report_figures import draw_reasons

chapter = Chapter(profile, device, budget)
chapter.quote({"words.least_effect": sentences.LEAST_EFFECT, "words.least_pull": sentences.LEAST_PULL})

city = taxi.load_city()
observe = taxi.Observer(city, chapter.device)
policy = taxi.load_strategy(city=city, device=chapter.device).policy

# The example is the first named place where the policy has a reason to give, at the paper's time of day.
for place in city.places:
    state = city.state_at(place.name, "18:50")
    if (sentence := taxi.describe(policy, observe, state)).clauses:
        break
figure, panels = maps.channel_grid(["Real traffic", "SpatialRISE"], extra=0.3)
maps.draw_traffic(panels[0], observe, state, observe(state), action=sentence.direction, names=3)
draw_reasons(panels[1], observe, state, sentence)
chapter.show(
    figure,
    f"**“{sentence.text}”** A vacant taxi at {place.name} on a weekday. Red cells in the lower row make that "
    "direction likelier, and the yellow outline is what the sentence is about. A star is the place "
    "that it names.",
    alt="Four traffic maps round a driver, above four importance maps in which a small region is outlined.",
)

# %% [markdown]
# **You will learn** how to turn an importance map into a sentence whose every reason has been tested, how
# often such sentences match a rule that we planted, and what they cannot tell you about real drivers.
#
# **You need** Gi\* and SpatialRISE from chapter 4, and verified reasons from {doc}`09_rules_to_sentences`.
#
# **It takes** about 30 minutes to study, and under a minute to run.
#
# ## Ask it yourself
#
# Click a place, then choose a time and a direction. Compare the sentence with the maps under it: does it name
# the region that you would have picked? In JupyterLab you can click any street, at any time.

# %% tags=["hide-input"]
chapter.stored(city_views)
explorers.city()

# %% [markdown]
# ## One planner, two worlds
#
# Neither paper does this. But Pac-Man's verified sentences never needed a maze. Their planner asks for three
# things, and a taxi has each of them.
#
# | The planner needs | Ms. Pac-Man | A taxi |
# |---|---|---|
# | things to talk about | ghosts, pellets, rows of dots | hotspots and coldspots of one traffic map |
# | the *support* for a decision | the move's lead in $Q$ | the odds of the direction |
# | a way to take a thing away | delete it from the game's memory | level it to the map's mean |
#
# A vacant taxi often stays in its cell or picks someone up, and neither is much of a choice. So we explain
# the direction $d$ *given that the taxi moves*:
#
# $$
# p(O) = \tilde\pi(d \mid O) = \frac{\pi(d \mid O)}{\sum_{d'=0}^{7} \pi(d' \mid O)} .
# $$ (words-support)
#
# A region $R$ is a set of cells in one channel. Let $O_R$ be the observation $O$ with those cells set to that
# channel's mean over the window. The support is the odds of $d$, and the *effect* of $R$ is the share of them
# that goes with it:
#
# $$
# o(O) = \frac{p(O)}{1 - p(O)}, \qquad e(R) = 1 - \frac{o(O_R)}{o(O)} .
# $$ (words-effect)
#
# This is the function that picks Pac-Man's reasons, unchanged. It works out {eq}`words-effect` for every
# candidate in one batch, and keeps the strongest two that pass.

# %% tags=["hide-input"]
chapter.source(confirm)

# %% [markdown]
# ## Where the candidates come from
#
# A game comes with objects. A map does not, so we have to cut them out, and xGAIL's two tools do just that.
# **Gi\*** finds the cells that are unusually high or low, which are the only ones worth a word like "many" or
# "slow". **SpatialRISE** says which of those raise $p$. A region that lies in the direction of travel is one
# that the policy heads *toward*. One that lies at least a right angle off is one that it heads *away from*.

# %% tags=["hide-input"]
chapter.source(sentences.propose, sentences.in_character)

# %% [markdown]
# A candidate must then pass two tests.
#
# 1. **The region matters.** Levelling it must take away at least {glue:text}`words.least_effect:.0%` of the
#    support. SpatialRISE averages over observations with a third of their cells covered, so it only suggests
#    this. The test checks it on the observation that the policy really saw.
# 2. **The taste is general.** "Toward long waits" tells a reader that this policy *likes* waiting. So raising
#    that channel on each side of the driver in turn must draw it that way on average, with at least
#    {glue:text}`words.least_pull:.0%` of the strongest channel's pull. This throws out the quirks that any
#    trained net has.
#
# A region is named after a place that lies in or beside it, and otherwise by the compass.
#
# ## A policy whose reasons we know
#
# This driver likes pickups, dislikes waiting, and looks at nothing else. We put it in real San Francisco
# traffic, where busy streets and pickups go together, so that a careless explainer would be tempted by
# volume. We wrote it by hand, though the sentence calls any model "the learned policy".

# %%
ahead = torch.tensor(sectors() / sectors().sum((1, 2), keepdims=True)).float()  # (8, 15, 15)


def driver_who(**likes):
    weights = torch.tensor([0.0, *(likes.get(channel, 0.0) for channel in taxi.TRAFFIC)])
    return lambda seen: torch.einsum("nchw,c,dhw->nd", seen.cpu(), weights, ahead).softmax(1)


toy = driver_who(pickups=6, waiting=-6)
for name in ("the Castro", "the Marina", "General Hospital"):
    print(f"{name}: {taxi.describe(toy, observe, city.state_at(name, '18:50')).text}")

# %% [markdown]
# It never mentions volume or speed, and it cannot: levelling a map that the policy does not read has an
# effect of exactly zero.
#
# ## San Francisco, in words
#
# Now the learned policy, at two places through a weekday. The first percentage is {eq}`words-support`.
# "Usually" is its mean at that cell over the whole week, so the gap between the two is what this time of day
# adds.

# %%
rows = [
    (name, taxi.describe(policy, observe, city.state_at(name, time)).text)
    for name in ("Powell Station", "the Castro")
    for time in ("03:00", "08:30", "18:50", "23:30")
]
chapter.table(["Place", "Sentence"], rows)

# %% [markdown]
# `xgail explain --at 37.784,-122.408 --time 18:50` prints the same for any point, with the evidence:

# %%
print(*sentence.evidence(), sep="\n")

# %% [markdown]
# Sometimes no region passes. The policy is also told where it is, and much of what a driver does follows from
# the street plan and not from the traffic. Then the sentence says so, which is better than a made-up reason.
#
# ## Try to catch it lying
#
# Each clause is true of the *policy*, by construction. A reader will hear it as a claim about *drivers*. To
# test that we need drivers whose minds we can read, so we go to the simulated city. Its drivers like pickups
# and dislike speed in the two cells ahead, and ignore volume and waiting. We learn a policy from their raw
# GPS files, and ask it about moves that they made on held-out days, the unlikely ones included.
#
# A clause counts as right only if the same change, made to the simulator's hidden field in the same cells,
# lowers the *true* chance of that move. The wrong channel, the wrong sign and the wrong place all count
# against it.

# %% tags=["hide-input"]
planted = chapter.stored(words.planted_sentences)
tests = {"neither": "no test", "region": "the region matters", "both": "…and the taste is general"}
scores = {"precision": "Clauses that agree with the planted rule", "coverage": "Moves that get a reason"}
figure, panels = plt.subplots(1, 2, figsize=(style.PAGE_WIDTH, 1.9), sharey=True)
for axes, (score, title) in zip(panels, scores.items(), strict=True):
    by_seed = 100 * np.array([planted.details[f"{test}.{score}"] for test in tests])
    axes.barh(list(tests.values()), by_seed.mean(1), 0.6, color=[style.GREY, style.SKY, style.BLUE])
    axes.plot(by_seed, range(len(tests)), "k|")
    axes.set(title=title, xlabel="%", xlim=(0, 102), ylim=(2.5, -0.5))
chapter.show(
    figure,
    "**The tests buy truth with silence.** Simulated cities; each tick is one city with its own fields "
    "and its own trained policy.",
    alt="Two bar charts. Adding tests raises the share of right clauses and lowers the share of moves "
    "explained.",
)

# %% [markdown]
# With both tests, {glue:text}`taxi.sentence_precision:.1%` of clauses agree with the planted rule (95%
# interval over the cities: {glue:text}`taxi.sentence_precision.low:.1%` to
# {glue:text}`taxi.sentence_precision.high:.1%`), and {glue:text}`taxi.sentence_coverage:.0%` of moves get a
# reason. With neither, every move gets one, and only {glue:text}`taxi.sentences.neither.precision:.0%` of the
# clauses are right. We chose the two thresholds on other cities than these.
#
# A harder judge levels the hidden field to its mean, and so also asks whether it really is high where the
# measured map is. It passes {glue:text}`taxi.sentences.both.strict_precision:.1%`. An untrained net sees the
# very same hotspots but hardly responds to them, and is given a reason for
# {glue:text}`taxi.sentences.untrained.coverage:.1%` of moves. So the words come from the policy, and not from
# the map alone.
#
# Real drivers have no planted rule, but we can ask for a second opinion. If a clause reflects the data, and
# not one training run, then a policy trained another way should respond to the same region.
#
# In San Francisco {glue:text}`taxi.real_sentences.coverage:.0%` of held-out moves get a reason, and
# {glue:text}`taxi.real_sentences.named:.0%` of those sentences name a place. When we level the same regions
# for a policy trained by behaviour cloning, its chance of the move falls too in
# {glue:text}`taxi.real_sentences.borne_out:.0%` of cases ({glue:text}`taxi.real_sentences.borne_out.low:.0%`
# to {glue:text}`taxi.real_sentences.borne_out.high:.0%`). A coin would manage half.

# %% tags=["hide-input"]
real = chapter.stored(words.real_sentences)
labels = {
    f"{channel} {sign:+}": f"{verb} {channel}"
    for sign, verb in ((1, "likes"), (-1, "dislikes"))
    for channel in taxi.TRAFFIC
}
counts = np.array([real.details["tastes"].get(key, 0) for key in labels])
shares = dict(zip(labels, counts / max(counts.sum(), 1), strict=True))
chapter.quote({f"words.likes_{channel}": shares[f"{channel} +1"] for channel in ("volume", "pickups")})
figure, axes = plt.subplots(figsize=(style.PAGE_WIDTH, 2.1))
colours = np.repeat([style.VERMILION, style.BLUE], len(taxi.TRAFFIC))
names = [label.replace(" ", "\n") for label in labels.values()]
axes.bar(names, [100 * share for share in shares.values()], color=colours)
axes.set_ylabel("share of clauses (%)")
chapter.show(
    figure,
    "**Most of San Francisco's clauses imply a liking for volume.** Each is counted under the taste that it "
    "implies: “toward heavy traffic” and “away from light traffic” both like volume.",
    alt="A bar chart of clauses by taste. Liking volume is far the tallest, and liking pickups is next.",
)

# %% [markdown]
# That still does not make them the drivers' reasons. {glue:text}`words.likes_volume:.0%` of the clauses imply
# a liking for heavy traffic, and {glue:text}`words.likes_pickups:.0%` a liking for pickups. The paper says
# that drivers *avoid* heavy traffic. But the maps are made by the same taxis that we imitate, so traffic is
# "heavy" wherever those drivers like to go, for whatever reason they go there, and both policies learn that.
# This is why the subject of every sentence is "the learned policy".

# %% [markdown]
# ## Where we depart from the paper
#
# - **xGAIL has no sentences.** Its authors read their three findings off two pictures. We generate such
#   readings for any place and time, and test each one.
# - **The second paper's sentences are about objects, and are not tested.** We talk about regions, and use the
#   planner of our verified Pac-Man sentences, not the paper's rules or its learned explainer.
# - **We explain real traffic.** xGAIL reads its findings from the synthetic observation that SpatialAM makes.
#   A sentence about 18:50 has to be about what is there at 18:50.
# - **We explain the direction given a move,** and cover cells with the map's mean, not with zero.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: why odds
# :label: words-why-odds
#
# Let $p$ be a softmax over eight logits, and suppose that levelling $R$ lowers only the logit of $d$, by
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
# that the booleans `cells` mark in one channel. Take the mean over the whole window, and leave `seen` as
# it was.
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
# A traffic engineer reads "the learned policy heads north, toward heavy traffic", and concludes that sending
# more taxis down a street would attract still more. The clause passed both tests. What has been shown, and
# what has not?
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
