# %% [markdown]
# # From rules to sentences
#
# A saliency map lights up a dozen objects and leaves you to guess the story. Can we have the story itself, in
# one sentence? And how would we know that it was true? This chapter builds the paper's rule-based explainer,
# then one that checks each reason before it speaks, and sets them against each other.

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.special import rel_entr, softmax

from xgail_lib import pacman
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.charts import draw_shares
from xgail_lib.course.studies.pacman import frames, sentences
from xgail_lib.exercises import check
from xgail_lib.pacman import Move, rules
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.pacman.scene import Box, GameObject, Scene, without
from xgail_lib.viz import style
from xgail_lib.viz.pacman import draw_game, draw_saliency, stills

chapter = Chapter(profile, device, budget)

agent, episode = pacman.load_agent(), shipped_episodes("test")[1].until(3600)
moments = stills(episode, frames.busiest(episode.rams(), 3))
figure, grid = plt.subplots(2, 3, figsize=(8, 5.9))
spoken = []
for (above, below), still in zip(grid.T, moments, strict=True):
    scene = pacman.read_scene(still.ram)
    ruled, checked = pacman.explain_by_rules(agent, still.ram), pacman.describe(agent, still.ram)
    draw_saliency(above, still, pacman.object_saliency(agent.probe(still.ram), scene.others))
    above.add_patch(plt.Circle(scene.pacman.centre, rules.RADIUS, fill=False, linestyle=":"))
    draw_game(below, still, agent.act(still.ram), checked.objects if checked else ())
    spoken.append(
        [len(spoken) + 1, ruled.text if ruled else "(skipped)", checked.text if checked else "(silent)"]
    )
    above.set_title(f"Junction {len(spoken)}")
grid[0, 0].set_ylabel("the paper's rules")
grid[1, 0].set_ylabel("verified")
chapter.show(
    figure,
    "**The same three junctions, explained twice.** The rules read the saliency inside the dotted circle. "
    "The verified explainer names the objects in white frames, without which half the lead is lost.",
    alt="Three saliency maps and three game screens.",
)
chapter.table(["junction", "the paper's rules", "verified"], spoken)

# %% [markdown]
# **You will learn** the paper's five steps from saliency to a sentence, how to make a reason prove itself,
# how SARFA scores an object, and three tests that any explanation in words should face.
#
# **You need** saliency and the *lead* of a move, from {doc}`08_object_saliency`.
#
# **It takes** about 45 minutes to study. The page runs in under a minute, and in about two with every
# study redone.
#
# ## The paper's rules
#
# **I. Unify the signs.** Flip the saliency $w_o$ of all food, so that for every object more means "matters
# more, in the way that we expect":
#
# $$
# u_o = \begin{cases} +w_o & \text{if } o \text{ is a ghost,} \\ -w_o & \text{otherwise.} \end{cases}
# $$ (pacman-unified)
#
# **II. Attend.** Ignore whatever lies outside a circle round Pac-Man. Ours has a radius of
# {glue:text}`pacman.attention_radius` pixels.
#
# **III. Choose.** Keep the ghosts, edible ghosts, fruit and pellets with the highest positive $u_o$. Add
# the best dot, if it outweighs the lightest of them. Name at most four objects in all.

# %% tags=["hide-input"]
chapter.quote({"pacman.attention_radius": rules.RADIUS})
chapter.source(rules.choose_objects)

# %% [markdown]
# **IV. Classify.** Moving toward food or away from a ghost is what we expect of her: *class 1*. The
# opposite is *class 2*. Class 1 objects are given as the reason, and class 2 objects as a side effect. With
# no class 1 object the frame is "unexplainable", and is skipped.
#
# **V. Speak.** Say the move first. Then name the objects in the order ghost, edible ghost, fruit, pellet,
# dot, each with its direction from her.

# %% tags=["hide-input"]
chapter.source(rules.apply_rules)

# %% [markdown]
# Let us stage a scene and work out its sentence by hand. She moves right. The fruit is too far away, and
# the pellet has the wrong sign. That leaves the ghost and the edible ghost, and the dot, which outweighs
# the edible ghost. She is moving away from that edible ghost, so it is of class 2.

# %%
cast = [  # kind, dx, dy (downward), saliency
    ("ghost", -16, 0, +0.9),
    ("edible ghost", -16, -12, -0.1),
    ("cherry", 70, 0, -2.0),
    ("pellet", 0, 24, +0.4),
    ("dot", 8, 0, -0.2),
]
her = GameObject("pacman", Box(80, 80, 0, 0), slot=0)
objects = tuple(
    GameObject(kind, Box(80 + dx, 80 + dy, 0, 0), i) for i, (kind, dx, dy, _) in enumerate(cast, 1)
)
staged = Scene((her, *objects), her, Move.RIGHT, tuple(Move), maze=0, playing=True)
weights = pacman.Saliency(objects, np.array([row[3] for row in cast]), Move.RIGHT)

explanation = pacman.apply_rules(staged, weights)
chapter.say(f"> {explanation.text}")

# %% [markdown]
# An explanation is a structure first and text second, and the text parses back to the structure. In
# {doc}`11_is_the_sentence_true`, that will let us mark a network's sentences for what they say.

# %%
print(*explanation.mentions, sep="\n")
print("parses back:", pacman.parse(explanation.text) == explanation)

# %% [markdown]
# ### How often do the rules speak?
#
# The paper reports that its rules explain under a quarter of the frames, which is one of its motives for
# learning an explainer. It leaves two things open. One is the size of the attention area, so we try
# several. The other is whether a dot may be named when there is no other object for it to outweigh. We
# allow such a lone dot, and also count what happens if we do not.

# %% tags=["hide-input"]
curve = chapter.recompute(sentences.rule_coverage).details
figure, axes = plt.subplots(figsize=(8, 2.8))
axes.plot(curve["radii"], curve["coverage"], "o-", label="a lone dot may be named (ours)")
axes.plot(curve["radii"], curve["strict"], "s-", color=style.GREEN, label="it may not")
axes.axhline(0.25, color=style.VERMILION, linestyle="--")
axes.text(80, 0.15, "the paper: under a quarter", color=style.VERMILION, ha="right")
axes.set(xlabel="radius of the attention area (pixels)", ylabel="frames explained", ylim=(0, 1))
axes.yaxis.set_major_formatter("{x:.0%}")
figure.legend(loc="outside upper center", ncols=2)
chapter.show(
    figure,
    "**How often the rules speak depends on two choices that the paper leaves open.**",
    alt="Two curves rise with the radius. The lower starts below a line at one quarter, and crosses it.",
)

# %% [markdown]
# At our radius they explain {glue:text}`pacman.rule_coverage:.0%` of the frames in play, or
# {glue:text}`pacman.rule_coverage_strict:.0%` without lone dots. With a small area as well, they fall under
# the paper's quarter. So our higher figure does not contradict the paper, and may only reflect how we read
# it. A different agent, a recogniser that misses objects, or counting the game's pauses could also change
# it.
#
# ## A reason that has to prove itself
#
# Look again at step IV. The dot is named because the agent values it, and the words "to eat" are chosen
# because it lies ahead of her. Neither shows that it had anything to do with the *choice*.
#
# Our explainer, `pacman.describe`, names a group of objects $G$ only if removing it takes away at least
# half of the lead {eq}`pacman-lead` that the chosen move has over the best other legal move:
#
# $$
# e(G) = 1 - \frac{L(s_G)}{L(s)} \ge \frac12.
# $$ (pacman-verified)
#
# This is a ratio, so the agent's units do not matter. But it is cheap to pass: remove enough of the maze,
# and any lead goes. So there are two more demands. The group must be **small**: the fewest objects that will
# do, and four at most. And it must be **specific**: $e(G)$ must exceed that of each of ten random groups of
# the same kind and size, and twice their median.
#
# For a known answer, we plant a reason. An agent is any function from RAM to nine scores. This one is
# frightened of ghosts whichever way it goes, but what makes it go left is the pellet in the top left corner,
# and nothing else.


# %%
def planted(rams):
    q = np.full((len(rams), 9), -np.inf)
    for row, ram in zip(q, rams, strict=True):
        seen = pacman.read_scene(ram).objects
        row[[Move.LEFT, Move.RIGHT]] = -5 * sum(item.kind == "ghost" for item in seen)
        row[Move.LEFT] += sum(item.kind == "pellet" and max(item.centre) < 80 for item in seen)
    return q


first_move = episode.until(68).rams()[-1]
others = pacman.read_scene(first_move).others

# %% [markdown]
# Here is the method from scratch, for single objects: remove each, and keep the one that passes both tests.


# %%
def effects(policy, ram, groups):
    q = policy(without(ram, [[], *groups]))
    action = q[0].argmax()
    lead = q[:, action] - np.delete(q, action, axis=1).max(axis=1)
    return 1 - lead[1:] / lead[0]


effect = effects(planted, first_move, [[item] for item in others])
best = others[effect.argmax()]
alike = effect[[item.kind == best.kind and item != best for item in others]]
assert effect.max() >= 0.5 and effect.max() > max(alike.max(), 2 * np.median(alike))

assert pacman.describe(planted, first_move).objects == (best,)
print("rules:   ", pacman.explain_by_rules(planted, first_move).text)
print("verified:", pacman.describe(planted, first_move).text)

# %% [markdown]
# The rules tell a fluent story about ghosts, and it is false. The verified explainer finds the pellet.
#
# Often no single object will do, since each dot in a row has a spare behind it. So the library also removes
# all the ghosts, and all the dots in each of eight directions, and where that works it looks for the fewest
# among them. It says "toward" or "away from" only where the shortest way through the maze bears that out,
# and otherwise just "because of".
#
# The same test, against a rival of your choosing, answers "why not?". Here it is on the real agent, at the
# first junction pictured above.

# %%
for move in Move:
    print(f"Why not {move.word}?", pacman.why_not(agent, moments[0].ram, move, or_why=True).text)

# %% tags=["remove-input"]
chapter.stored(sentences.verified_coverage)
_ = chapter.stored(sentences.pixel_sentences)

# %% [markdown]
# At {glue:text}`pacman.junction_frames:,` junctions of the test games, `describe` gives a reason at
# {glue:text}`pacman.coverage:.0%` (95% interval {glue:text}`pacman.coverage.low:.0%` to
# {glue:text}`pacman.coverage.high:.0%`), and {glue:text}`pacman.one_object:.0%` of the reasons are a single
# object. A fresh random group of the same kind and size halves the lead
# {glue:text}`pacman.coverage_random_groups:.0%` of the time. **Do not take the first figure for a measure of
# worth**: untrained networks get a reason {glue:text}`pacman.coverage_untrained:.0%` of the time, because
# their arbitrary moves have causes too.
#
# The sentence calls the choice close where the median group that it first tried sways the lead by more than
# the whole lead, which is at {glue:text}`pacman.close_calls:.0%` of junctions. Where she can only go on or
# turn back, and no object is the reason, it says that. Otherwise it stays silent, and with `or_why=True`
# says why.
#
# The same call explains a network that reads pixels. Our distilled one gets a reason at
# {glue:text}`pacman.pixels.coverage:.0%` of its junctions. Nineteen times in twenty a sentence takes under
# {glue:text}`pacman.describe_ms_p95:.1f` ms of one core for the distance agent, and under
# {glue:text}`pacman.pixels.describe_ms_p95:.0f` ms for the pixel agent.
#
# ## A rival: SARFA
#
# Puri and others (2020) also ask what matters to the *choice*. They turn $Q$ into probabilities $P$ by a
# softmax. An object is *specific* if the chosen action loses probability without it, by $\Delta p$. It is
# *relevant* if the other actions keep their shares among themselves, which they measure by the
# Kullback-Leibler divergence $D$ between those shares without and with it. SARFA is a harmonic mean:
#
# $$
# S_o = \frac{2 K \Delta p}{K + \Delta p}, \qquad K = \frac{1}{1 + D}.
# $$ (pacman-sarfa)

# %%
ram = moments[0].ram
scene = pacman.read_scene(ram)
q = agent.q_values(without(ram, [[], *([item] for item in scene.others)]))[:, scene.moves].astype(float)
action = q[0].argmax()
chosen, rest = softmax(q, axis=1)[:, action], softmax(np.delete(q, action, axis=1), axis=1)
drop = (chosen[0] - chosen[1:]).clip(min=0)
k = 1 / (1 + rel_entr(rest[1:], rest[0]).sum(axis=1))
by_hand = 2 * k * drop / (k + drop)

assert np.allclose(by_hand, pacman.sarfa(agent, ram).values, atol=1e-4)
print("SARFA's top object:", scene.others[by_hand.argmax()].kind)

# %% [markdown]
# It needs no search, and it always has an answer. But a softmax depends on the units of $Q$, and nothing
# checks that the top object matters *much*. In the tests below, SARFA names that one object.
#
# ## Try to prove them wrong
#
# ### Does the move depend on what was named?
#
# Remove the named objects, and see whether the agent changes its move. As controls, remove the same number
# of random objects, or of the nearest. The hardest control is *matched*: for each named object, the nearest
# of the same kind on the same side of her, ahead or not. It needs no saliency, and may be the very object
# named. **This test favours the verified explainer and SARFA**, which pick their objects by nearly the same
# experiment. The verified sentence names {glue:text}`pacman.flips.verified.objects:.1f` objects on average,
# and the rules {glue:text}`pacman.flips.rules.objects:.1f`.
#
# ### Does it come true?
#
# The second test never consults the network. If a sentence says that she is going for some food, does she
# eat any of it within two seconds? If it says that she is getting away from a ghost, is she further from it
# half a second later? A large group is easier to eat from, and so is a near one, so again there are
# controls: as many objects of the same kind.

# %% tags=["hide-input"]
tested = chapter.stored(sentences.flips).figures | chapter.stored(sentences.consequences).figures
figure, row = plt.subplots(1, 3, sharey=True, width_ratios=[3, 2, 2], figsize=(8, 3))
titles = {"flips": "The move changes without it", "eats": "She eats it", "escapes": "The ghost falls behind"}
for axes, (test, title) in zip(row, titles.items(), strict=True):
    explainers = {"rules": "rules", "verified": "verified"}
    objects_tried = {"named": "named objects", "nearest": "nearest objects", "random": "random objects"}
    if test == "flips":
        explainers["sarfa"], objects_tried["matched"] = "SARFA", "matched objects"
    draw_shares(axes, tested, f"pacman.{test}.{{group}}.{{series}}", explainers, objects_tried)
    axes.set_title(title)
figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
chapter.show(
    figure,
    "**The rules' objects hardly beat matched ones. The verified sentence names causes best, and the "
    "rules forecast meals best.** Whiskers are 95% intervals over stretches of play.",
    alt="Three bar charts that compare named objects with controls, for each explainer.",
)

# %% [markdown]
# Without what the rules name, the move changes {glue:text}`pacman.flips.rules.named:.1%` of the time. That
# beats the nearest objects ({glue:text}`pacman.flips.rules.nearest:.1%`), but the matched control gets
# {glue:text}`pacman.flips.rules.matched:.1%`, a gap of {glue:text}`pacman.flips.rules.over_matched:+.1%`
# ({glue:text}`pacman.flips.rules.over_matched.low:+.1%` to
# {glue:text}`pacman.flips.rules.over_matched.high:+.1%`). Once you know the kind and the side, saliency adds
# nothing that we can measure. The verified sentence gets {glue:text}`pacman.flips.verified.named:.1%`, which
# is {glue:text}`pacman.flips.verified.over_matched:+.1%`
# ({glue:text}`pacman.flips.verified.over_matched.low:+.1%` to
# {glue:text}`pacman.flips.verified.over_matched.high:+.1%`) over its matched control. SARFA gets
# {glue:text}`pacman.flips.sarfa.named:.1%`, or {glue:text}`pacman.flips.sarfa.over_matched:+.1%` over its
# own; it also speaks at the hard junctions where `describe` is silent. So even a verified reason, which
# promises only half of the lead, changes the move about half of the time.
#
# The second test goes the other way. She eats what the rules name {glue:text}`pacman.eats.rules.named:.0%`
# of the time, and what the verified sentence names {glue:text}`pacman.eats.verified.named:.0%`, little
# more often than its nearest objects ({glue:text}`pacman.eats.verified.nearest:.0%`). The rules name what
# is a few steps ahead of her. A verified reason may be across the maze, and she may not get there in two
# seconds, or at all. On ghosts neither explainer does clearly better than its controls. **A sentence can be
# a good forecast without being the cause, and the reverse.**
#
# ### Is it about the agent at all?
#
# An explanation of a network should change when its decisions do, and only then. We show the same junctions
# to the distance agent in other units, to the channel agent, and to five untrained networks. We count how
# often the sentence is the *same* as for the distance agent, and how often it is *confident*: it gives a
# reason, and does not call the choice close.

# %% tags=["hide-input"]
compared = chapter.stored(sentences.other_agents).figures
networks = {"itself": "distance agent", "rescaled": "the same, with Q / 1000"}
networks |= {"channels": "channel agent", "untrained": "random weights"}
tests = [(test, name) for test in ("same_sentence", "confident") for name in ("rules", "verified")]
chapter.table(
    ["network", "rules: same", "verified: same", "rules: confident", "verified: confident"],
    [
        [label, *(f"{compared[f'pacman.{test}.{name}.{key}']:.0%}" for test, name in tests)]
        for key, label in networks.items()
    ],
)

# %% [markdown]
# Neither explainer minds the units, and both change with the agent. But **neither falls silent on a random
# network**: the rules give a confident reason for {glue:text}`pacman.confident.rules.untrained:.0%`
# of a random network's moves, and the verified explainer for
# {glue:text}`pacman.confident.verified.untrained:.0%`. A true sentence about a foolish move is still true.
# Whether sentences are of any *use* is the question of {doc}`15_finding_a_flaw`.

# %% [markdown]
# ## Where we depart from the paper
#
# - **The attention area is a disc of 40 screen pixels.** The paper gives no size. Like the directions, it
#   ignores walls and tunnels.
# - **Four objects means four in all.** The paper's workflow could keep four larger objects and a dot, but
#   its rules allow four. If there are four already, a dot that outweighs the lightest displaces it. With no
#   other object, any dot of positive weight is named.
# - **"Approaching" means straight or diagonally ahead** of the move, among eight directions. The paper does
#   not define it.
# - **Our template is shorter.** The paper opens with a sentence that lists the objects that "have drawn
#   attention", and then names them again. We leave it out, and say "the two ghosts" where a phrase would
#   repeat.
# - **The verified explainer and SARFA are our additions.** SARFA's authors blur patches of the screen; we
#   remove objects.
# - **"Verified" has a narrow meaning.** A sentence is verified against the network, by removal. A state
#   without some ghost may be one that the agent rarely met, and a true reason for a choice need not be a
#   good one.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: how many reasons can there be?
# :label: pacman-two-reasons
#
# Suppose that the lead is a sum over disjoint groups, $L = \sum_G c_G > 0$. If no $c_G$ is negative, how
# many groups can pass {eq}`pacman-verified`? Can it be none? What changes if some are negative?
# ```
#
# ```{solution-start} pacman-two-reasons
# :class: dropdown
# ```
#
# A group passes if $c_G \ge L/2$, so at most two do, and two only when each carries exactly half. Three
# equal groups give none: that is a move for many small reasons, and the explainer stays silent. With
# negative terms, which are the attractions of the rival move, $L$ is a small difference of large sums and
# many groups can pass. The closer the call, the cheaper a reason, which is why it must also beat random
# groups, and why the sentence says that it is close.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: audit a sentence
# :label: pacman-audit
#
# Write `share_of_lead(probe, objects)`, the share of the lead that goes when some objects are removed
# together. For the planted agent it should be 1 for the verified sentence and 0 for the rules' sentence.
# ```
#
# ```{solution-start} pacman-audit
# :class: dropdown
# ```


# %% tags=["solution"]
def share_of_lead(probe, objects):
    """A probe and a group of objects -> one number: 0 if the lead is as it was, 1 if it is all gone."""
    q = probe([[], objects])
    action = q[0].argmax()
    lead, lead_without = q[:, action] - np.delete(q, action, axis=1).max(axis=1)
    return 1 - lead_without / lead


def probe(groups):
    return planted(without(first_move, groups))


said = [explain(probe, first_move) for explain in (pacman.describe, pacman.explain_by_rules)]
assert [share_of_lead(probe, sentence.objects) for sentence in said] == [1, 0]

# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
check(share_of_lead)

# %% [markdown]
# ```{exercise} Interpret: true, but no prophecy
# :label: pacman-prophecy
#
# "Name the nearest food" is a good way to predict what she will eat, and needs no network. Is it a good
# explanation? What would you use it for, and what would it never reveal?
# ```
#
# ```{solution-start} pacman-prophecy
# :class: dropdown
# ```
#
# It predicts well because she eats whatever lies on her way, whatever she is on her way *to*. That would
# serve a team-mate who only needs to know where she will be. But it says the same of every agent, so it
# could never reveal that this one is crossing the maze for a fruit, or has learned something foolish.
# Prediction and cause are different tests, and an explainer should face both.
#
# ```{solution-end}
# ```
