# %% [markdown]
# # Object saliency
#
# Which of the hundred or so things on the screen does the agent care about? The paper's answer is an
# experiment: take one object away, and see what happens to $Q$.

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import torch

from xgail_lib import pacman
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.charts import draw_shares
from xgail_lib.course.studies.pacman import frames
from xgail_lib.course.studies.pacman.saliency import signs, value_or_choice
from xgail_lib.exercises import check
from xgail_lib.pacman.language import NAMED_KINDS
from xgail_lib.pacman.pixels import SPRITE_COLOURS
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.viz import style
from xgail_lib.viz.pacman import SALIENCY_COLOURS, draw_game, draw_saliency, saliency_key, stills

chapter = Chapter(profile, device, budget)

agent, episode = pacman.load_agent(), shipped_episodes("test")[0].until(2400)
moments = stills(episode, frames.busiest(episode.rams(), 3))
figure, grid = plt.subplots(2, 3, figsize=(8, 5.2))
for (above, below), still in zip(grid.T, moments, strict=True):
    found = pacman.object_saliency(agent.probe(still.ram), pacman.read_scene(still.ram).objects)
    draw_game(above, still, found.action)
    draw_saliency(below, still, found)
saliency_key(grid)
chapter.show(
    figure,
    "**Three moments of a game, and what each object means to the agent.** It would be sorry to lose what is "
    "blue, and glad to lose what is red. The arrow is its move.",
    alt="Three game screens above three maps in which dots, pellets and ghosts are shaded blue or red.",
)

# %% [markdown]
# **You will learn** how to compute object saliency for our agents and for a pixel DQN of your own, how
# often its sign is the one that the paper expects, and why a salient object need not be a reason.
#
# **You need** $Q(s, a)$ and scenes, from {doc}`07_agent_and_objects`.
#
# **It takes** about 30 minutes to study, and under a minute to run.
#
# ## Take one thing away
#
# Let $a$ be the move that the agent chooses in state $s$, and $s_o$ the same state without object $o$. The
# saliency of $o$ is
#
# $$
# w_o = Q(s_o, a) - Q(s, a).
# $$ (pacman-saliency)
#
# Mind the sign: it is *without* minus *with*, so something good has **negative** saliency.
#
# The method needs nothing of the agent except an answer to "what would $Q$ be without these?". We call a
# function that answers it a *probe*. It takes a list of groups of objects and returns a row of Q-values for
# each group, so the whole frame takes one batch. The empty group gives $Q(s, \cdot)$.

# %% tags=["hide-input"]
chapter.source(pacman.object_saliency)

# %% [markdown]
# Any function of that shape will do, so we can try one whose answer we know. This "agent" has one action, and
# values a state at 0.3 for each dot, 2 for each pellet and $-1$ for each ghost.

# %%
ram = moments[1].ram
scene = pacman.read_scene(ram)
worth = {"dot": 0.3, "pellet": 2.0, "ghost": -1.0}


def toy_probe(groups):
    left = [set(scene.objects) - set(group) for group in groups]
    return np.array([[sum(worth.get(item.kind, 0) for item in objects)] for objects in left])


toy = pacman.object_saliency(toy_probe, scene.objects)
print({item.kind: round(value, 3) for item, value in zip(toy.objects, toy.values.tolist(), strict=True)})

# %% [markdown]
# Each kind gets back its worth, negated. A real agent's probe edits the RAM with the previous chapter's
# `without`, and runs the network on the result.

# %%
saliency = pacman.object_saliency(agent.probe(ram), scene.others)
for index in np.argsort(-abs(saliency.values))[:4]:
    item = saliency.objects[index]
    print(f"{item.kind:>12} at {item.box[:2]}: {saliency.values[index]:+.2f}")

# %% [markdown]
# The paper's learned explainer ({doc}`10_learning_to_explain`) reads these numbers as a picture with six
# channels, in which each object's box is filled with its saliency.

# %% tags=["hide-input"]
maps = pacman.object_saliency(agent.probe(ram), scene.objects).maps()
figure, row = plt.subplots(1, 6, figsize=(8, 1.65))
for axes, kind, layer in zip(row, pacman.KINDS, maps, strict=True):
    axes.imshow(layer, cmap=SALIENCY_COLOURS.cmap, norm=SALIENCY_COLOURS.norm)
    axes.set(title=kind, xticks=[], yticks=[])
chapter.show(
    figure,
    "**`saliency.maps()` for the middle moment above: 6 × 100 × 100.** The paper calls every fruit a cherry.",
    alt="Six small squares, one for each kind of object, with coloured marks where such objects lie.",
)

# %% [markdown]
# ## Are the signs as the paper expects?
#
# Section 3.2 of the paper reasons that removing food should lower $Q$, and that removing a ghost should
# raise it. It does not count how often that is so, and its rules drop any object with the other sign. We
# count, over the objects within {glue:text}`pacman.radius` pixels of her in
# {glue:text}`pacman.signs.frames:,` frames of the test games. A network with random weights shows what
# chance looks like.
#
# Neighbouring frames are near copies, so they are not independent samples. Here and in the next three
# chapters we cut the games into twenty *stretches of play*, and take intervals from the spread between
# them.

# %% tags=["hide-input"]
measured = chapter.recompute(signs)
figure, axes = plt.subplots(figsize=(8, 2.8))
kinds = {kind.replace(" ", "_"): f"{kind}\n({measured.details['objects'][kind]:,})" for kind in NAMED_KINDS}
networks = {"signs": "distance agent", "signs_channels": "channel agent", "signs_untrained": "random weights"}
draw_shares(axes, measured.figures, "pacman.{series}.{group}", kinds, networks)
axes.axhline(0.5, color=style.GREY, linewidth=0.8, linestyle=":")
axes.set_ylabel("with the expected sign")
figure.legend(loc="outside upper center", ncols=3)
chapter.show(
    figure,
    "**Food mostly has the expected sign; ghosts often do not.** "
    "Numbers of objects are in brackets, and whiskers are 95% "
    "intervals over stretches of play.",
    alt="Bars for five kinds of object and three networks. The trained agents are high for all but ghosts.",
)

# %% [markdown]
# For food the paper is nearly right: the distance agent has the expected sign for
# {glue:text}`pacman.signs.pellet:.0%` of pellets, {glue:text}`pacman.signs.dot:.0%` of dots and
# {glue:text}`pacman.signs.edible_ghost:.0%` of edible ghosts. For dangerous ghosts it has it
# {glue:text}`pacman.signs.ghost:.0%` of the time, **which is a coin toss**. The channel agent, which is
# closer to the paper's, does better, at {glue:text}`pacman.signs_channels.ghost:.0%`.
#
# Why? A ghost that is near on the screen may be behind a wall, and for those within a short walk the share
# does rise, to {glue:text}`pacman.signs.ghost_close_on_foot:.0%`. A ghost is also a future meal while a
# pellet is left, and then the share is only {glue:text}`pacman.signs.ghost_with_pellets_left:.0%`, against
# {glue:text}`pacman.signs.ghost_with_none_left:.0%` with none left. Do not lean on that story: the random
# network, which has learned nothing of meals, shows such a gap too
# ({glue:text}`pacman.signs_untrained.ghost_with_pellets_left:.0%` against
# {glue:text}`pacman.signs_untrained.ghost_with_none_left:.0%`). Nothing in training asks that $Q$ be right
# for a maze with a ghost taken out.
#
# ## Your own pixel DQN
#
# A network that reads pixels has no RAM to edit, so we do what the paper does and paint the object over
# with the background. One trap awaits. A DQN sees a *stack* of frames, and an object that is erased from
# only the last one is still there in the others, and seems to have flickered. `pixel_probe` follows each
# object through the whole stack, and spares the walls and other sprites that it overlaps.
#
# To test it we again want a known answer. This "network" counts the red ghost's pixels.

# %%
recent = [(game.screen, game.ram) for game in episode.until(84).replay()][-4:]
screens, rams = map(np.array, zip(*recent, strict=True))


def red_counter(stacks):  # (N, 4, 210, 160, 3) bytes -> (N, 1)
    return (stacks == torch.tensor(SPRITE_COLOURS[3])).all(dim=-1).sum(dim=(1, 2, 3))[:, None]


objects = pacman.read_scene(rams[-1]).objects
painted = pacman.object_saliency(pacman.pixel_probe(red_counter, screens, rams), objects)
print("red pixels in the stack:", red_counter(torch.from_numpy(screens)[None]).item())
print(
    "objects with any saliency:",
    [(objects[i].kind, painted.values[i].item()) for i in painted.values.nonzero()[0]],
)

# %% [markdown]
# One ghost accounts for every red pixel in all four frames, and nothing else for any.
#
# A real network sees small grey frames, and here a second trap awaits: libraries make them in different
# ways. Gymnasium greys two screens and then takes their maximum, and Stable-Baselines3 does the reverse.
# Rebuild the frames the wrong way, and you may explain an action that the agent never took. So
# `pacman.Recorder` goes inside your wrappers, and the library checks that it can rebuild what your agent saw:
#
# ```python
# recorder = pacman.Recorder("ALE/MsPacman-v5", frameskip=1)
# env = FrameStackObservation(AtariPreprocessing(recorder), 4)    # your own wrappers
# ...
# sight = recorder.sight(observation)
# sight.without([[ghost]])            # the observation, with a ghost painted out
# pacman.describe(network, sight)     # the next chapter's sentence
# ```
#
# The {doc}`reference page <../book/pacman_reference>` has the whole program, and a pixel agent to try it on.
#
# ## Try to prove it wrong
#
# Saliency is offered as an explanation of the *move*. But by {eq}`pacman-duelling`, $Q$ includes the value
# of the state, which all moves share, and which dwarfs the differences between them. A pellet can be worth
# a great deal whichever way she turns. What decides the move is its **lead** over the best other legal
# move,
#
# $$
# L(s) = Q(s, a) - \max_{b \ne a} Q(s, b).
# $$ (pacman-lead)
#
# So at each junction we take the most salient object, and ask how much of the lead goes when it does. The
# move $a$ stays the one that she chose, so the lead turns negative if another move overtakes it.

# %% tags=["hide-input"]
top, lead_lost = chapter.recompute(value_or_choice).details["points"]
figure, axes = plt.subplots(figsize=(8, 3))
axes.plot(top, lead_lost, ".", alpha=0.5)
axes.axhline(0, color=style.GREY, linewidth=0.8)
axes.axvline(0, color=style.GREY, linewidth=0.8)
axes.set(xlabel="saliency of the most salient object", ylabel="lead lost without it")
chapter.show(
    figure,
    "**An object can matter much to Q and nothing to the choice.** Each point is a junction. Points on the "
    "horizontal line are salient objects that leave the lead as it was; those below it *oppose* the move.",
    alt="A scatter plot in which many points lie near zero lead lost, whatever their saliency.",
)

# %% [markdown]
# The two are related, as the tilt of the cloud shows. But the most salient object is the one whose loss
# costs the lead most at only {glue:text}`pacman.saliency.top_is_decisive:.0%` of junctions. At
# {glue:text}`pacman.saliency.top_is_no_reason:.0%` of them, more than half of the lead survives its
# removal. Saliency answers "what does the agent value here?". That is a fair question, but it is not "why
# did she turn?". The next chapter builds a sentence on each.

# %% [markdown]
# ## Where we depart from the paper
#
# - **For our own agents, objects are removed from the state** and not painted over, since those agents read
#   no pixels. For pixel networks we paint as the paper does, in every stacked frame.
# - **Pac-Man's own channel holds −Q.** Our agents see the world from where she stands, so there is no state
#   without her. We take its Q to be zero, since nothing more could be scored or lost.
# - **The map covers the maze only**, without the scoreboard.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: two ghosts, one threat
# :label: pacman-redundant
#
# Two ghosts come down the same corridor, and $Q = 5 - 3 \cdot [\text{at least one ghost is there}]$. Find
# each ghost's saliency. What is the change in $Q$ when both are removed?
# ```
#
# ```{solution-start} pacman-redundant
# :class: dropdown
# ```
#
# Without either one the other remains, so both saliencies are 0. Without both, $Q$ rises by 3. Saliencies
# need not add up, and removing one thing at a time is blind to a cause that has a spare. The same goes for
# a row of dots. That is why the next chapter removes groups.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: saliency for the choice
# :label: pacman-choice-saliency
#
# Write `lead_saliency(probe, objects)`, which is {eq}`pacman-saliency` with the lead of {eq}`pacman-lead`
# in place of $Q$. Keep the move that is chosen with everything present. Show that, unlike saliency, it does
# not change when an object adds the same amount to every move.
# ```
#
# ```{solution-start} pacman-choice-saliency
# :class: dropdown
# ```


# %% tags=["solution"]
def lead_saliency(probe, objects):
    """A probe and N objects -> (N,): the lead without each object, minus the lead with it."""
    q = probe([[], *([item] for item in objects)])
    action = q[0].argmax()
    lead = q[:, action] - np.delete(q, action, axis=1).max(axis=1)
    return lead[1:] - lead[0]


def shifted_probe(groups):
    return agent.probe(ram)(groups) + toy_probe(groups)


plain, shifted = (lead_saliency(probe, scene.others) for probe in (agent.probe(ram), shifted_probe))
assert np.allclose(plain, shifted, atol=1e-4)

# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
check(lead_saliency)

# %% [markdown]
# ```{exercise} Interpret: a welcome ghost
# :label: pacman-welcome-ghost
#
# Pac-Man waits beside a pellet as a dangerous ghost comes closer, and the ghost's saliency is negative. Is
# the network wrong? What will the paper's rules, which keep only the expected signs, say about this moment?
# ```
#
# ```{solution-start} pacman-welcome-ghost
# :class: dropdown
# ```
#
# It may well be right: that ghost could soon be worth 200 points or more. The rules will drop it and talk
# about something else, so if the agent has learned to lure ghosts, they will never say so. A filter built
# on what we expect can only confirm what we expect.
#
# ```{solution-end}
# ```
