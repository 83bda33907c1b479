# %% [markdown]
# # Finding a flaw
#
# An explanation can be true and still be useless. So here is a job for one: somebody hands you an agent that
# plays badly, and you may not look inside it or watch it play. You get only what it *says*. Can you tell
# what is wrong with it? We plant flaws in agents, so that we know the answer, and find out.

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
import re
from collections import Counter

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

from xgail_lib import pacman
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.charts import draw_shares
from xgail_lib.course.studies.pacman import flaws, frames, sentences
from xgail_lib.exercises import check
from xgail_lib.pacman import auditing
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.viz.pacman import draw_game, stills

chapter = Chapter(profile, device, budget)

agent, episode = pacman.load_agent(), shipped_episodes("test")[0].until(1500)
blind, rams = pacman.Flawed(agent, "blind to the pink ghost"), episode.rams()


def fear_of_pink(step):
    """Her lead where the pink ghost alone is her reason, and the blind agent goes another way."""
    said, other = pacman.describe(agent, rams[step]), pacman.describe(blind, rams[step])
    fits = said and other and "away from the pink ghost" in said.text and other.objects
    return said.lead if fits and other.move != said.move else 0


(still,) = stills(episode, [max(frames.spread(rams, 200, junctions=True).tolist(), key=fear_of_pink)])
figure, row = plt.subplots(1, 2, figsize=(8, 4.2))
both = {"Sound": pacman.describe(agent, still.ram), "Flawed": pacman.describe(blind, still.ram)}
for axes, (name, said) in zip(row, both.items(), strict=True):
    draw_game(axes, still, said and said.move, said.objects if said else ())
    axes.set_title(name)
chapter.show(
    figure,
    "**Two agents at one junction. Both sentences are true, and the flaw is in what the second leaves out.**",
    alt="The same game screen twice, with different moves and different objects framed.",
)
chapter.say("\n".join(f"- {name}: *{said.text if said else '(silent)'}*" for name, said in both.items()))

# %% [markdown]
# **You will learn** how to plant a flaw, how to read one from a few hundred sentences, and whether our
# sentences do that any better than simpler evidence.
#
# **You need** the verified sentences of {doc}`09_rules_to_sentences`.
#
# **It takes** about 40 minutes to study. The page runs in under a minute; redoing every audit takes about a
# quarter of an hour on one core.
#
# ## Plant a flaw
#
# A flaw is a few lines between the game and the agent. To blind it to the pink ghost, we show it a memory in
# which that ghost has been eaten. The ghost is still in the game, and still deadly.


# %%
def blind_to_pink(rams):
    seen = rams.copy()
    seen[:, 3] = 0x40  # the state of the third ghost: only a pair of eyes
    return agent.q_values(seen)


library = pacman.Flawed(agent, "blind to the pink ghost")
assert np.allclose(blind_to_pink(rams[::10]), library(rams[::10]), atol=1e-4)
print(*pacman.FLAWS, sep="\n")

# %% [markdown]
# An agent that is blind on one side misses every ghost while it is on that side of her. An obsessed one adds
# about three dots' reward to the shortest way to the fruit. A frightened one takes edible ghosts for
# dangerous ones.
#
# ## Read the sentences
#
# We let the sound agent and the blind one each play three games, for a minute at most, and asked
# `pacman.describe` at every fourth step. Here is some of what the blind one said.

# %%
transcripts = chapter.stored(flaws.transcripts).details
chapter.say("\n".join(f"- {sentence}" for sentence in transcripts["example"][20::40]))

# %% [markdown]
# "Toward" goes by the maze and directions go by the screen, so she may set off right toward something on her
# left. No one sentence gives the flaw away. But count the ghosts that they name.


# %%
def ghosts_named(sentences):
    return Counter(re.findall("orange|cyan|pink|red", " ".join(sentences)))


for name in ("sound", "example"):
    print(f"{name}:", dict(sorted(ghosts_named(transcripts[name]).items())))

# %% [markdown]
# A ghost that is never a reason is suspicious, but only if enough was said. Suppose that $k$ of $n$ named
# ghosts are pink. The largest share of pink that would give so few one time in twenty is
#
# $$
# \bar p = \max\{p : P(\operatorname{Binomial}(n, p) \le k) \ge 0.05\},
# $$ (pacman-upper-limit)
#
# which is the 95th percentile of a Beta$(k + 1, n - k)$ distribution. We raise an alarm if even $\bar p$ is
# under a limit that sound agents stay above.


# %%
def at_most(seen, among):
    return stats.beta.ppf(0.95, seen + 1, among - seen) if seen < among else 1.0


def unseen_ghosts(sentences, limit=auditing.LIMITS["ghost"]):
    counts = ghosts_named(sentences)
    shares = {colour: at_most(counts[colour], counts.total()) for colour in ("orange", "cyan", "pink", "red")}
    return [f"blind to the {colour} ghost" for colour, share in shares.items() if share < limit]


for name in ("sound", "example"):
    found = pacman.audit_sentences(transcripts[name])
    assert set(unseen_ghosts(transcripts[name])) == {flaw for flaw in found.flaws if "blind to" in flaw}
    print(f"{name}: {found.text}")

# %% [markdown]
# The library's audit does the same for all ten flaws. Each is something that the sentences say too seldom.
# Neighbouring sentences are alike, so $\bar p$ is no true 95% limit; what keeps false alarms down is the
# choice of the limits. We put each midway between the flawed agents and the rest, among
# {glue:text}`pacman.audit.tuning_agents` agents made from two networks that were trained for that purpose
# alone.

# %% tags=["hide-input"]
limits = chapter.stored(flaws.audit_limits).figures
chapter.table(
    ["flaw", "the share that is too small", "limit"],
    [
        [flaw, share, f"{limits[f'pacman.audit.limit.{family}']:.0%}"]
        for family, flaw, share in [
            ("ghost", "blind to one ghost", "of the ghosts named, that one"),
            ("side", "blind on one side", "of the ghosts named, those on that side"),
            ("fruit", "obsessed with fruit", "of all reasons, those that are not going for fruit"),
            ("fear", "afraid of edible ghosts", "of the edible ghosts named, those that she goes toward"),
        ]
    ],
)

# %% [markdown]
# For an agent of your own, one call plays the games, writes the sentences and reads them. It takes any
# function of RAM, or a pixel network with its `env`. An agent that dies early says little, so unless you fix
# the number of games, it plays three and then up to twelve, until a hundred ghosts have been named.

# %%
print("blind to the pink ghost" in pacman.audit(blind_to_pink).flaws)

# %% [markdown]
# ## Try to prove it wrong
#
# We plant all ten flaws in both the distance agent and the channel agent. Neither network, and none of these
# games, had any part in choosing the limits. A flaw counts as found only if the audit names it *first*. We
# also audit sound agents, and one flaw of each kind at half strength, where the agent's scores lie midway
# between the sound and the flawed.
#
# Four rivals get the same games, the same audit, and limits of their own, tuned in the same way:
#
# - **The paper's rules** and **SARFA** speak at the same moments. We tell the audit each ghost's colour,
#   which the rules' sentences do not give. Where their silence would tell more than their words, or SARFA
#   does better at a lower temperature, tuning may choose that.
# - **Behaviour alone** never questions the agent. It sees every frame, and counts how often she moves away
#   from a near ghost, toward an edible one, or away from fruit.
# - **A random object**, other than a dot, is named at each moment. It knows nothing of her reasons.

# %% tags=["hide-input"]
scored = chapter.stored(flaws.planted_flaws)
methods = {
    "verified": "verified sentences",
    "rules": "the paper's rules",
    "sarfa": "SARFA",
    "behaviour": "behaviour alone",
    "random": "a random object",
}
groups = {"planted": "flaws found", "faint": "found at half strength", "sound": "alarms on sound agents"}
figure, axes = plt.subplots(figsize=(8, 3))
draw_shares(axes, scored.figures, "pacman.audit.{group}.{series}", groups, methods)
figure.legend(loc="outside lower center", ncols=3)
chapter.show(
    figure,
    "**Any explanation that questions the agent finds nearly every flaw; watching finds far fewer.** "
    "Whiskers are exact 95% intervals over audits.",
    alt="Three groups of five bars: flaws found, faint flaws found, and false alarms.",
)


def tally(method, family):
    rows = [row for row in scored.details["audits"] if row["group"] == "planted"]
    hits = [
        row["alarms"][method][:1] == [row["flaw"]] for row in rows if auditing.FAMILIES[row["flaw"]] == family
    ]
    return f"{sum(hits)} of {len(hits)}"


families = {"ghost": "blind to a ghost", "side": "blind on a side", "fruit": "obsessed", "fear": "afraid"}
chapter.table(
    ["found by", *families.values()],
    [[label, *(tally(method, family) for family in families)] for method, label in methods.items()],
)

# %% [markdown]
# The verified sentences name **{glue:text}`pacman.flaws_found:.0%`** of the
# {glue:text}`pacman.audit.planted.audits` planted flaws (95% interval {glue:text}`pacman.flaws_found.low:.0%`
# to {glue:text}`pacman.flaws_found.high:.0%`). They raise {glue:text}`pacman.false_alarms` alarms in
# {glue:text}`pacman.audit.sound.audits` audits of our three sound agents. Behaviour alone finds
# {glue:text}`pacman.audit.planted.behaviour:.0%`, and a random object
# {glue:text}`pacman.audit.planted.random:.0%`. So the sentences help. But be careful what you conclude.
#
# - **They are not shown to beat the other explanations.** SARFA finds
#   {glue:text}`pacman.audit.planted.sarfa:.0%` and the rules {glue:text}`pacman.audit.planted.rules:.0%`,
#   well within the interval. Removing a ghost that the agent cannot see changes nothing at all, and any
#   method that removes objects notices that.
# - **Faint flaws get through.** At half strength the sentences find
#   {glue:text}`pacman.audit.faint.verified:.0%` of {glue:text}`pacman.audit.faint.audits`, no more than
#   behaviour does.
# - **This was our second try.** The first always played three games. It missed three agents that died before
#   they had said enough, and it raised one false alarm. We then added the rule of a hundred ghosts, kept the
#   limits, and scored the same networks on new games. With so few audits of sound agents, the rate of false
#   alarms could still be as high as {glue:text}`pacman.audit.sound.verified.high:.0%`.
# - **No alarm does not mean a good agent.** An untrained network passed our audit.
#
# ### Does a sentence tell you what she would do?
#
# Another use of an explanation is to foresee. So we change the scene in ways that no explainer has tried:
# we move one ghost to a random place in the maze, or let each object vanish with a chance of one in four.
# A reader who believes an explanation expects her move to change just when the change touches something that
# was named. The score is *balanced accuracy*: the mean of the reader's hit rates on the moves that do change
# and on those that do not. Guessing scores 50%.

# %% tags=["hide-input"]
foreseen = chapter.stored(sentences.unseen_changes).figures
readers = {key: methods[key] for key in ("verified", "rules", "sarfa")}
readers |= {"nearest": "the nearest object", "random": "any object at random"}


def with_interval(name):
    return "{:.0%} ({:.0%} to {:.0%})".format(*(foreseen[name + end] for end in ("", ".low", ".high")))


chapter.table(
    ["the reader believes", "a ghost is moved", "a quarter of the objects vanish"],
    [
        [label, *(with_interval(f"pacman.predicts.{change}.{key}") for change in ("moved", "thinned"))]
        for key, label in readers.items()
    ],
)

# %% [markdown]
# Explanations help, but not much. With a ghost moved, the verified sentence scores
# {glue:text}`pacman.predicts.moved.verified:.0%`, and **SARFA does as well**, at
# {glue:text}`pacman.predicts.moved.sarfa:.0%`. The rules get {glue:text}`pacman.predicts.moved.rules:.0%`. A
# sentence says why she does what she does, and is silent on a ghost that matters only once it has moved. The
# second change is made by removal, as all three explanations are, so it is the easier test.
#
# ## Where we depart from the paper
#
# - **All of this is our addition.** The paper hopes that its sentences will help designers to debug, and
#   measures only whether people like them.
# - **The reader is a program** that knows which ten flaws to look for. A person might miss these, or notice
#   an eleventh.
# - **The flaws are planted, not learned.** A wrapper makes a clean flaw, and a blind spot that training left
#   would be more like our faint ones.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: how long must you listen?
# :label: pacman-how-long
#
# A blind agent never names the pink ghost. From {eq}`pacman-upper-limit`, how many ghosts must it name
# before the audit can raise an alarm at a limit of 10%? What should the audit say until then?
# ```
#
# ```{solution-start} pacman-how-long
# :class: dropdown
# ```
#
# With $k = 0$ the condition is $(1 - \bar p)^n = 0.05$, so $\bar p \approx 3 / n$. It is under 0.1 from
# $n = 29$. Until then no sentences could raise the alarm, so "no flaw found" would mislead. The library
# lists such flaws as `unchecked`.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: what is wrong with the mystery agent?
# :label: pacman-mystery
#
# `transcripts["mystery"]` holds the sentences of an agent with one of the ten flaws. Read some, and count
# its ghosts by colour. Then write `side_shares(named)`: of the dangerous ghosts named, the shares that lie
# above, right of, below and left of her. `auditing.named_in(sentence)` lists what a sentence names, each with
# a `.kind` and a `.direction` such as "above her", "on the right" or "in the lower-left". A diagonal counts
# toward both of its sides. Name the flaw.
# ```
#
# ```{solution-start} pacman-mystery
# :class: dropdown
# ```


# %% tags=["solution"]
def side_shares(named):
    """A list of things named -> four shares: above, right, below, left."""
    directions = [one.direction for one in named if one.kind == "ghost"]
    sides = [("above", "upper"), ("right",), ("below", "lower"), ("left",)]
    return [np.mean([any(word in direction for word in side) for direction in directions]) for side in sides]


for name in ("sound", "mystery"):
    named = [one for sentence in transcripts[name] for one in auditing.named_in(sentence)]
    print(f"{name}:", np.round(side_shares(named), 2))
print(pacman.audit_sentences(transcripts["mystery"]).text)

# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
check(side_shares)

# %% [markdown]
# ```{exercise} Interpret: a flaw that says nothing
# :label: pacman-silent-flaw
#
# Think of an agent that sees every ghost, but flees from each a step too late. What would its sentences say?
# Which of the five kinds of evidence might find its flaw?
# ```
#
# ```{solution-start} pacman-silent-flaw
# :class: dropdown
# ```
#
# They would name all four ghosts, on all sides, and be true. Our sentences say *what* decides a move, and
# not how near it is or whether the move is good, so this audit would pass the agent. Behaviour would show it
# at once, as ghosts that come closer before she turns, and so would the score. An audit finds only the flaws
# that its vocabulary can express.
#
# ```{solution-end}
# ```
