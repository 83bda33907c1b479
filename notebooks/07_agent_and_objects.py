# %% [markdown]
# # An agent and its objects
#
# Ms. Pac-Man reaches a junction and turns. *Why?* Wang, Li, Zhang, Lewis and Sycara ([arXiv
# 2008.01508](https://arxiv.org/abs/2008.01508)) want the answer as a sentence: she turned to eat *that* dot
# and to avoid *that* ghost. Before anything can be said about objects we need two things, a list of the
# objects on the screen and an agent whose choices deserve explaining. This chapter makes both, on the real
# Atari 2600 game.

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
from collections import Counter

import matplotlib.pyplot as plt
import numpy as np
import torch

from xgail_lib import pacman
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.studies.pacman import agents, frames, pixels
from xgail_lib.exercises import check
from xgail_lib.pacman import dqn, observations
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.pacman.scene import MOVES, States, without
from xgail_lib.viz import style
from xgail_lib.viz.pacman import box_patch, draw_game, stills

chapter = Chapter(profile, device, budget)

episode = shipped_episodes("test")[0].until(700)
(step,) = frames.busiest(episode.rams(), 1)
(still,) = stills(episode, [step])
screen = [game.screen for game in episode.until(step + 1).replay()][-1]
scene = pacman.read_scene(still.ram)

figure, (drawn, listed) = plt.subplots(1, 2, figsize=(8, 3.7))
draw_game(drawn, still._replace(picture=screen[:172]))
draw_game(listed, still._replace(picture=255 - (255 - still.picture) // 5))
colours = [style.VERMILION, style.BLUE, style.PURPLE, style.GREEN, style.GREY, style.ORANGE]
keys = {}
for item in scene.objects:
    colour = colours[pacman.KINDS.index(item.kind)]
    keys[item.kind] = listed.add_patch(box_patch(item, 0.5, fill=False, edgecolor=colour, linewidth=1.3))
figure.legend(keys.values(), keys, loc="outside right center")
drawn.set_title("One frame, as the console draws it")
listed.set_title("The objects, read from its memory")
chapter.show(
    figure,
    "**A single frame is an unreliable witness.** The console lets pellets blink, and draws sprites by turns "
    "when they share a line. Its 128 bytes of memory list them all, all the time.",
    alt="A Ms. Pac-Man screen beside a faded copy with a coloured box round every object.",
)

# %% [markdown]
# **You will learn** how to read objects from the game's memory and prove them right, how multi-step double
# Q-learning trains an agent in minutes, and how to store a game so that it replays anywhere.
#
# **You need** PyTorch, and the idea of a reward. Nothing from the taxi chapters is used.
#
# **It takes** about 40 minutes to study. The page runs in under a minute; retraining and scoring both
# agents takes about half an hour on one core.
#
# ## From 128 bytes to objects
#
# The rules are short. A dot scores 10 points and a fruit 100 or more. A ghost's touch costs a life. Each of
# the four large pellets makes the ghosts edible for a few seconds, at 200, 400, 800 and 1,600 points, and
# an eaten ghost runs home as a pair of eyes, which can neither hurt nor be eaten. A cleared maze leads to
# the next level, and there are four mazes.
#
# All of that is in the console's RAM: a pair of bytes for the position of each *sprite* (anything that
# moves), a state byte for each ghost, and one bit for each dot. `read_scene` turns the bytes into objects,
# each with a kind and a box in screen pixels.

# %%
game = pacman.Game(seed=0)
while not pacman.read_scene(game.ram).playing:  # the opening tune
    game.step(0, frames=1)

start = game.ram
opening = pacman.read_scene(start)
print(Counter(item.kind for item in opening.objects))
print(opening.pacman.box, [move.word for move in opening.moves])

# %% [markdown]
# Reading has an inverse, on which the next two chapters rest. `without` edits the bytes so that some
# objects are gone. Nothing else happens: no points are scored, and a missing pellet makes no ghost edible.

# %% tags=["hide-input"]
chapter.source(without)

# %% [markdown]
# Here is a case with a known answer. A dot is 4 pixels by 2. If we remove the top row of dots and hand the
# edited memory back to the console, it should draw exactly 8 pixels fewer in that row for each dot.

# %%
top_row = [item for item in opening.objects if item.kind == "dot" and item.box.y < 12]
before = game.screen
for address, byte in enumerate(without(start, [top_row])[0].tolist()):
    game.ale.setRAM(address, byte)
game.step(0, frames=1)

changed = (game.screen != before)[:13].any(axis=-1).sum()
print(f"{len(top_row)} dots removed, {changed} pixels changed")

# %% [markdown]
# ### Try to prove it wrong
#
# One row of one maze proves little. So we replay the longest recorded game, take half-second clips from all
# through it, and compare scenes with pixels in both directions. A pixel that is neither wall nor background
# and lies in no object's box is **stray**: we missed something. An object whose colour never shows in its
# box during half a second is **unseen**: we made it up, or mistook its kind. The table counts an object
# once for each clip that it lasts through.

# %% tags=["hide-input"]
checked = chapter.recompute(pixels.scenes_against_pixels)
columns = ["frames", "ghost", "edible ghost", "cherry", "pellet", "dot", "stray pixels", "objects unseen"]
chapter.table(
    ["maze", "frames", "ghosts", "edible ghosts", "fruit", "pellets", "dots", "stray", "unseen"],
    [[int(maze) + 1, *(f"{row.get(key, 0):,}" for key in columns)] for maze, row in checked.details.items()],
)

# %% [markdown]
# In {glue:text}`pacman.scenes.frames:,` frames there are {glue:text}`pacman.scenes.stray_pixels:,` stray
# pixels and {glue:text}`pacman.scenes.objects_unseen:,` unseen objects. The check is sharp: swap two
# pellets' bits, or call an edible ghost dangerous, and it fails.
#
# ## Learning what a move is worth
#
# The agent learns $Q(s, a)$: the discounted reward to expect after making move $a$ in state $s$ and playing
# well from then on. It plays the move with the highest $Q$. To learn, it takes $n$ steps of its own past
# play and pulls $Q(s_t, a_t)$ toward
#
# $$
# y_t = \sum_{k=0}^{n-1} \gamma^k r_{t+k}
#   + \gamma^n \, \bar Q\bigl(s_{t+n},\ \arg\max_a Q(s_{t+n}, a)\bigr).
# $$ (pacman-td-target)
#
# $\bar Q$ is a copy of the network that is refreshed now and then. Letting one network choose the later
# move and the other value it (*double* Q-learning) keeps lucky errors from piling up. The sum stops where
# she loses a life. We use $n = 5$ and $\gamma = 0.99$, and a step is four frames, a fifteenth of a second.

# %% tags=["hide-input"]
chapter.source(dqn.td_loss)

# %% [markdown]
# The reward is $0.3\sqrt{\text{points}/10}$, and $-3$ for a death. The square root keeps a 1,600-point
# ghost from drowning out everything else. Keep that scale in mind for the coming chapters: **one dot is
# worth 0.3**.
#
# For a known answer, fill the trainer's memory with a game in which she eats a dot at every step and never
# dies. Then $Q = 0.3 / (1 - \gamma) = 30$ satisfies {eq}`pacman-td-target` exactly, and any other value has
# a loss.

# %%
memory = dqn.Memory(rounds=20)
for _ in range(20):  # view, legal moves, move, reward, discount
    memory.add(*(torch.tensor([value]) for value in (0.0, True, 0, 0.3, 0.99)))
batch = memory.sample(8, horizon=5, rng=np.random.default_rng(0))

for guess in (10.0, 30.0, 50.0):

    def constant(views, legal, value=guess):
        return torch.full((len(views), 1), value)

    print(f"Q = {guess:.0f}: loss {dqn.td_loss(constant, constant, batch):.3f}")

# %% [markdown]
# ## Two ways of seeing
#
# An explanation method should be tried on more than one agent, so we train two. Both look down each open
# corridor in turn and score it with the same weights, so whatever is learned about going left also serves for
# going up.
#
# - The **distance agent** is a small MLP. For each move it sees histograms of the walking distance to each
#   kind of object, and to the *safe* places, which she can reach before any ghost (*surely*), or before any
#   that keeps its heading (*likely*).
# - The **channel agent** is a convolutional network. Like the object-sensitive DQN that the paper builds
#   on, it sees one picture for each kind of object. The pictures are centred on her, and turned so that the
#   move points up.

# %% tags=["hide-input"]
state, move = States(still.ram[None]), MOVES.index(episode.actions[step])
knots, names = observations.KNOTS, observations.HISTOGRAMS
features = observations.distance_features(state)[0, move, : len(names) * len(knots)]

figure = plt.figure(figsize=(8, 3.3))
left, right = figure.subfigures(1, 2, width_ratios=[1, 1.15])
axes = left.subplots()
axes.imshow(features.reshape(len(names), -1), cmap=style.IMPORTANCE, aspect="auto")
axes.set_xticks(range(len(knots)), knots, fontsize=7, rotation=90)
axes.set_yticks(range(len(names)), names, fontsize=8)
axes.set_xlabel("walking distance (about steps)")
left.suptitle("The distance agent")
views = observations.object_channels(state)[0, move]
for axes, channel in zip(right.subplots(2, 3).flat, (0, 1, 2, 3, 5, 8), strict=True):
    axes.imshow(views[channel], cmap=style.IMPORTANCE, vmin=0, vmax=255)
    axes.plot(7, 11, "^", color=style.ORANGE)
    axes.set(xticks=[], yticks=[])
    axes.set_title(observations.CHANNELS[channel], fontsize=8)
right.suptitle("The channel agent")
chapter.show(
    figure,
    f"**The frame at the top of the page as each agent sees it, for moving {MOVES[move].word}.** "
    "Darker is more. On the right are six of ten channels, and the triangle is Pac-Man.",
    alt="A heat map of object kinds against distance, and six small pictures of corridors and objects.",
)

# %% [markdown]
# The network is *duelling*: it adds a value $V(s)$, shared by all moves, to an advantage $A(s, a)$ for each.
#
# $$
# Q(s, a) = V(s) + A(s, a) - \operatorname{mean}_{b\ \text{legal}} A(s, b).
# $$ (pacman-duelling)
#
# Only $A$ decides the move. That will matter a great deal in the next chapter.

# %% tags=["hide-input"]
chapter.source(pacman.Agent.forward)

# %% [markdown]
# ## The real run
#
# One call trains either agent, for instance `pacman.train_agent(pacman.Recipe("distances",
# steps=600_000))`. It plays 32 games side by side and updates after every step of them. We then score each
# agent on Gymnasium's stock `ALE/MsPacman-v5`, with seeds that training never used. Its joystick is
# *sticky*: on a quarter of frames it repeats the previous push, so no two games are alike.

# %% tags=["hide-input"]
curves = {"distance agent": chapter.stored(agents.distance_agent)}
curves["channel agent"] = chapter.stored(agents.channel_agent)
scored = chapter.stored(agents.scores)

figure, (learning, final) = plt.subplots(1, 2, sharey=True, width_ratios=[3, 2])
for name, result in curves.items():
    learning.plot(np.divide(result.details["steps"], 1000), result.details["scores"], label=name)
learning.set(xlabel="thousands of training steps", ylabel="score", title="While training")
learning.yaxis.set_major_formatter("{x:,.0f}")
learning.legend()
for place, points in enumerate(scored.details.values()):
    colour = [style.BLUE, style.VERMILION, style.GREY][place]
    final.plot(place + np.linspace(-0.25, 0.25, len(points)), points, ".", color=colour, alpha=0.5)
    final.plot([place - 0.35, place + 0.35], 2 * [np.mean(points)], color="black")
final.set_xticks(range(3), ["distance", "channel", "random"])
final.set_title("Afterwards: a dot for each game")
chapter.show(
    figure,
    "**Both agents learn within minutes, and single games vary widely.** The black lines are means.",
    alt="Two rising learning curves, and the scores of single games for both agents and for random play.",
)

# %% [markdown]
# Over {glue:text}`pacman.scoring_games` games, with 95% intervals:
#
# - The **distance agent** scores **{glue:text}`pacman.score:,.0f`** ({glue:text}`pacman.score.low:,.0f` to
#   {glue:text}`pacman.score.high:,.0f`). It has {glue:text}`pacman.distances.parameters:,` weights, and
#   trained for {glue:text}`pacman.distances.training_minutes:.0f` minutes on one core.
# - The **channel agent** scores **{glue:text}`pacman.score_channels:,.0f`**
#   ({glue:text}`pacman.score_channels.low:,.0f` to {glue:text}`pacman.score_channels.high:,.0f`), with
#   {glue:text}`pacman.channels.parameters:,` weights and {glue:text}`pacman.channels.training_minutes:.0f`
#   minutes.
# - Random play scores {glue:text}`pacman.score_random:,.0f`.
#
# The intervals cover the luck of the games, for one training run of each agent. Do not set these scores
# beside those of agents that learn from pixels: ours are handed the objects and the maze.
#
# Most published agents read pixels, so we also ship one that does, to try the explainers on. It is DQN's
# network (Mnih and others, 2015), and it is **distilled**: it never saw a reward, and learned only to copy
# the distance agent on frames from its own games.

# %% tags=["remove-input"]
chapter.stored(agents.pixel_agent)
_ = chapter.stored(agents.pixel_scores)

# %% [markdown]
# After {glue:text}`pacman.pixels.steps:,` steps and {glue:text}`pacman.pixels.training_cpu_minutes:.0f`
# processor minutes, the **pixel agent** scores **{glue:text}`pacman.score_pixels:,.0f`**
# ({glue:text}`pacman.score_pixels.low:,.0f` to {glue:text}`pacman.score_pixels.high:,.0f`) on the same
# seeds. That is its teacher's doing, and no result in learning from pixels.
#
# `load_agent()` gives the distance agent, which the following chapters explain.

# %%
agent = pacman.load_agent()
q = agent.q_values(still.ram)
print(
    {move.word: round(float(q[move]), 2) for move in scene.moves},
    "->",
    pacman.Move(agent.act(still.ram)).word,
)

# %% [markdown]
# ## Games that replay
#
# Two processors round differently. Sooner or later that tips a close choice, and from then on the same
# agent plays two different games. The emulator, though, is exact. So we store a game as its seed and its
# actions, and leave the network out of the replay.

# %% tags=["remove-input"]
_ = chapter.stored(agents.replays)

# %%
recorded = shipped_episodes("test")[0].until(1000)
first, second = recorded.rams(), recorded.rams()  # each call plays the game afresh
np.array_equal(first, second)

# %% [markdown]
# All the games that the next four chapters study, {glue:text}`pacman.replay_steps:,` steps of them, fit in
# {glue:text}`pacman.replay_bytes:,` bytes.

# %% [markdown]
# ## Where we depart from the paper
#
# - **Objects come from memory.** The paper's line of work finds them in the picture, so its recogniser can
#   fail. Ours cannot, which is why {doc}`11_is_the_sentence_true` loses objects on purpose.
# - **The agents are our own.** We found no agent or code for the paper. The two that learn by playing
#   read designed inputs, with no raw pixels, so that a reader can retrain them in minutes. The channel
#   agent is the closer to the paper's.
# - **An action is one of four legal moves.** The joystick has nine positions, and pushing it into a wall
#   just lets her run on. Our agents choose only among open corridors, at the turning that she is about to
#   reach. So "moves right" always means something: she heads right at once, or at that turning. We call a
#   frame with three or more legal moves a *junction*.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: how far does the agent look?
# :label: pacman-horizon
#
# A dot lies $d$ steps down a corridor, and nothing else is left. What does it add to $Q$? How many seconds
# away is a dot that counts half as much as one that she eats at once?
# ```
#
# ```{solution-start} pacman-horizon
# :class: dropdown
# ```
#
# Only one term of {eq}`pacman-td-target` survives, so it adds $0.3\,\gamma^d$. That halves at
# $d = \ln 2 / \ln(1/\gamma) \approx 69$ steps, or 4.6 seconds, in which she could run the width of the
# maze. Far objects can therefore matter, yet the paper's sentences name only those near her.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: an invariant of the game
# :label: pacman-invariant
#
# Byte 119 counts the dots and pellets eaten in this level, and `read_scene` never looks at it. Write
# `food_left(ram)`, the number of dots and pellets in a scene. Then use that byte to test it on the first 300
# steps of a recorded game.
# ```
#
# ```{solution-start} pacman-invariant
# :class: dropdown
# ```


# %% tags=["solution"]
def food_left(ram):
    """(128,) bytes -> the number of dots and pellets in the maze."""
    return sum(item.kind in ("dot", "pellet") for item in pacman.read_scene(ram).objects)


assert {food_left(ram) + int(ram[119]) for ram in recorded.until(300).rams()} == {154}

# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
check(food_left)

# %% [markdown]
# ```{exercise} Interpret: what can the channel agent not know?
# :label: pacman-blind
#
# A ghost is three tiles from her, behind a wall, and twenty steps away on foot. How does each agent see it?
# Which would you expect to be explained better by a sentence about objects that are *near on the screen*?
# ```
#
# ```{solution-start} pacman-blind
# :class: dropdown
# ```
#
# The distance agent sees a ghost twenty steps off, and has no idea that it looks close. The channel agent
# sees a ghost close by and a gap in the corridor channel, and must have learned what the gap means. Its
# world is laid out as the screen is, so screen distances should suit it better. An explainer's idea of
# "near" is an assumption about the agent.
#
# ```{solution-end}
# ```
