# %% [markdown]
# # Learning to explain
#
# Rules say nothing where they do not apply, and they cannot look ahead. The paper's second idea is to use
# them as a teacher: show a network the pictures, give it the rules' sentences, and let it learn to write.
# Can it? We train all seven of the paper's models to find out.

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
from xgail_lib.course.studies.pacman import frame_encoder, frames, judging, learning, stress
from xgail_lib.course.studies.pacman.learning import FULL_MODEL, RULES, STATE_ONLY
from xgail_lib.exercises import check
from xgail_lib.pacman import learned
from xgail_lib.pacman.learned import TABLE_1, PaperExplainer, encoders
from xgail_lib.pacman.learned.paper_model import VOCABULARY
from xgail_lib.pacman.learned.scoring import bleu
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.viz import style
from xgail_lib.viz.pacman import SALIENCY_COLOURS, draw_game, stills, write_under

chapter = Chapter(profile, device, budget)

agent, episode = pacman.load_agent(), shipped_episodes("test")[0].until(1500)
candidates = learned.pairs_at(agent, episode, frames.busiest(episode.rams()[:-1], 4))
pair = candidates[np.argsort(~candidates.explanations.astype(bool), kind="stable")[:1]]
inputs = pair.inputs()

figure, row = plt.subplots(1, 3, figsize=(8, 3.2))
row[0].imshow(inputs.frames[0, -3:].permute(1, 2, 0))
row[1].imshow((inputs.positions[0] * torch.linspace(0.2, 1, 5)[:, None, None]).amax(dim=0), cmap="Greys")
row[2].imshow(inputs.saliency[0].sum(dim=0), cmap=SALIENCY_COLOURS.cmap, norm=SALIENCY_COLOURS.norm)
titles = ["Five frames (the last shown)", "Her five positions (overlaid)", "Six saliency maps (overlaid)"]
for axes, title in zip(row, titles, strict=True):
    axes.set(title=title, xticks=[], yticks=[])
    axes.spines[:].set_visible(True)
chapter.show(
    figure,
    "**One pair.** From these 26 channels of 100 × 100, the network must write: "
    f"*{getattr(pair.explanations[0], 'text', '')}*",
    alt="A blurred game screen, a square with one dark mark, and a square with small coloured marks.",
)

# %% [markdown]
# **You will learn** how the paper's encoder and attention decoder work, which of its design choices matter
# when they are retested, and why "predicts the next move" needs a baseline.
#
# **You need** {doc}`09_rules_to_sentences`, and to have met a GRU.
#
# **It takes** about 45 minutes to study. The page runs in under a minute from shipped weights and
# sentences. Retraining the seven, and two that forecast, takes minutes on a large GPU, or many hours on one
# CPU core, and can be resumed.
#
# ## The data
#
# The distance agent played 36 games: 30 to train on, 3 to tune on, and 3 for the test. From each we draw
# about 650 random steps that the rules can explain, to match the paper's 19,419 training and 2,006 test
# pairs. Whole games are held out, since neighbouring frames are near copies. The inputs would fill
# gigabytes, so they are made again from the replays when needed. The network is never told the move. It has
# to work that out too, helped by the fact that saliency is computed for that move.
#
# ## The model
#
# Each input has its own **encoder**: two convolutions with unusually large 10 × 10 kernels, followed by
# batch norm for the frames and by pooling for the two kinds of map. They give three vectors: $I_m$ for the
# frames, $I_p$ for her positions and $I_s$ for the saliency.

# %% tags=["hide-input"]
chapter.source(encoders.proposed)

# %% [markdown]
# The **decoder** writes one word at a time. It filters the embeddings of the last five words into $c_t$,
# decides how much to look at each input, and updates the hidden state $h_t$ of a GRU. Square brackets join
# vectors end to end:
#
# $$
# \begin{aligned}
# a_t &= \operatorname{softmax}\bigl(W_a [h_{t-1}, c_t]\bigr), \\
# g_t &= \operatorname{ReLU}\bigl(W_g [c_t,\ a_{t,1} I_m,\ a_{t,2} I_p,\ a_{t,3} I_s]\bigr), \\
# h_t &= \operatorname{GRU}(g_t, h_{t-1}).
# \end{aligned}
# $$ (pacman-decoder)

# %% tags=["hide-input"]
chapter.source(PaperExplainer.step)

# %% [markdown]
# Training minimises the negative log likelihood of the rules' words $v_1, \dots, v_N$, each given the true
# words before it. The logarithm is natural, so the loss is in *nats*:
#
# $$
# \ell = -\sum_{t} \log \operatorname{softmax}(W_o h_t)_{v_{t+1}}.
# $$ (pacman-sentence-loss)
#
# One mistake ruins such a model silently. The word filter is a padded convolution, which looks both ways.
# Run it over the whole sentence, and step $t$ can read word $t + 1$: the loss falls to nothing, and the
# model cannot write. So, as the paper's equation 4 does, we cut out the window of past words *first*. Here
# is the test, with a known answer: change the eighth word, and the first seven predictions must not move at
# all.

# %%
torch.manual_seed(0)
untrained = PaperExplainer(width=4).eval()
words = torch.randint(3, len(VOCABULARY), (1, 12))
changed = words.clone()
changed[0, 7] -= 1

with torch.no_grad():
    moved = (untrained(inputs, words) != untrained(inputs, changed)).any(dim=2)
print(moved[0].int().tolist())

# %% [markdown]
# ## Seven models
#
# The paper's Table 1 varies three things: the encoder, whether the model sees all three inputs or only the
# frames ("state only"), and whether it has attention. Here they are settings of one class,
# `PaperExplainer(variant)`, and each gets the same pairs, the same optimiser and the same number of
# updates: {glue:text}`verbal.seven.epochs` epochs, at the paper's input size.

# %% tags=["hide-input"]
trained = chapter.stored(learning.seven_models)
figure, row = plt.subplots(1, 2, sharey=True, figsize=(8, 3.6))
colours = {"proposed": style.BLUE, "ResNet": style.VERMILION, "VGG": style.GREEN}
for number, (variant, (family, seen, attends)) in enumerate(TABLE_1.items(), 1):
    line = {"color": colours[family], "linestyle": "-" if attends else ":" if seen == 1 else "--"}
    for axes, split in zip(row, ("train", "validation"), strict=True):
        losses = trained.details[variant][split]
        epochs = np.arange(1, len(losses) + 1) / len(losses) * len(trained.details[variant]["validation"])
        axes.plot(
            epochs, losses, marker="." if split == "validation" else "", label=f"{number}. {variant}", **line
        )
        axes.set(title=split, xlabel="epoch")
        axes.xaxis.get_major_locator().set_params(integer=True)
row[0].set(ylabel="loss (nats a sentence)", ylim=(0, 10))
figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
chapter.show(
    figure,
    "**What a model sees matters more than how it is built**, in our version of the paper's Figure 5. The "
    "dotted curves, which see only the frames, stay well above the rest.",
    alt="Seven falling loss curves on the training pairs, and seven on the validation pairs.",
)
chapter.say(f"Trained on: {trained.hardware}.")

# %% [markdown]
# In the last epoch no validation loss falls by more than {glue:text}`verbal.seven.last_fall:.0%`. The
# learning rate reaches zero there, which itself flattens a curve, so a longer schedule might lower them all
# further.
#
# The paper scores sentences by BLEU. Let $p_n$ be the share of a model's runs of $n$ words that also occur
# in the rules' sentence, each counted at most as often as it occurs there. Then
#
# $$
# \text{BLEU-}N = \text{BP} \cdot \Bigl(\prod_{n=1}^{N} p_n\Bigr)^{1/N},
# $$ (pacman-bleu)
#
# where $\text{BP} = \min(1, e^{1 - r / c})$ punishes writing $c$ words for the rules' $r$. Our models write
# freely, each word following their own earlier words, and sacrebleu does the counting. Here is our version
# of the paper's Table 2, best first.

# %% tags=["hide-input"]
table = chapter.recompute(judging.bleu_of_seven)
numbers = {variant: number for number, variant in enumerate(TABLE_1, 1)}
ranking = sorted(TABLE_1, key=lambda variant: -table.details[variant]["test"][3])


def interval(name):
    return f"{table.figures[name + '.low']:.2f} to {table.figures[name + '.high']:.2f}"


chapter.table(
    ["model", "weights", "test BLEU-1", "-2", "-3", "-4", "95% interval of BLEU-4", "paper's BLEU-4"],
    [
        [
            f"{numbers[variant]}. {variant}",
            f"{trained.details[variant]['parameters']:,}",
            *(f"{score:.3f}" for score in table.details[variant]["test"]),
            interval(f"verbal.bleu4.{judging.KEYS[variant]}"),
            f"{judging.PAPERS_BLEU4[variant]:.3f}",
        ]
        for variant in ranking
    ],
)

# %% [markdown]
# The same on a tenth of the training pairs:

# %% tags=["hide-input"]
chapter.table(
    ["model", "train BLEU-1", "-2", "-3", "-4"],
    [[f"{numbers[name]}. {name}", *(f"{x:.3f}" for x in table.details[name]["train"])] for name in ranking],
)

# %% [markdown]
# Our build of the paper's full model reaches a test BLEU-4 of
# **{glue:text}`verbal.bleu4_paper_model:.3f`**, against the published 0.501. That does not make it a better
# model, since our agent and our template differ: compare rows, and not the two studies. Of the paper's
# three conclusions from this table, we can confirm part of the first. Each model was trained once, from
# seed 0, so our intervals cover the luck of the test games and not that of training.
#
# - **The two extra inputs help.** Together with attention, they are worth {glue:text}`verbal.gap.3_2:.2f`
#   to ResNet and {glue:text}`verbal.gap.5_4:.2f` to VGG. No wonder: the rules read the saliency, and a model
#   without it must guess what the agent values.
# - **Attention is worth very little.** Model 7 leads model 1, which lacks it, by
#   {glue:text}`verbal.gap.7_1:.3f` (paired 95% interval {glue:text}`verbal.gap.7_1.low:.3f` to
#   {glue:text}`verbal.gap.7_1.high:.3f`), a gap that another seed might reverse. The paper's is 0.335.
# - **On the proposed encoder we have no verdict.** VGG scores {glue:text}`verbal.bleu4.model5:.3f` and ResNet
#   {glue:text}`verbal.bleu4.model3:.3f`, with about twice the weights. But our model 6 failed to train, and
#   models 1 and 7 have the same frame encoder.
#
# ### Why model 6 failed

# %% tags=["remove-input"]
chapter.recompute(judging.what_sentences_say)
repair = chapter.stored(frame_encoder.frame_encoder).figures

# %% [markdown]
# Model 6 names the move that she is making {glue:text}`verbal.action.model6:.0%` of the time. Her heading
# alone gives {glue:text}`verbal.action.heading:.0%`, and VGG gets {glue:text}`verbal.action.model4:.0%` from
# the same frames. So look inside the frame encoder. We ship model 7's: at what share of places is each unit
# of its first layer switched on?

# %%
first_layer = learned.load_explainer("paper").encoders[0].trunk[0]
with torch.no_grad():
    switched_on = (first_layer(candidates.inputs().frames) > 0).float().mean(dim=(0, 2, 3))
print("never on:", int((switched_on < 0.01).sum()), "always on:", int((switched_on > 0.99).sum()))
print("of", len(switched_on))

# %% [markdown]
# A ReLU that is never on is dead, and one that is always on is linear, so this layer detects almost nothing.
# Raw frames are all positive and nearly alike. Each update therefore moves all 1,500 weights of a kernel the
# same way, and the sum swamps the few pixels that differ. Our ResNet and VGG escape because their batch norm
# comes before the ReLU. The repair keeps the paper's layers, and centres what they read.

# %% tags=["hide-input"]
chapter.source(encoders.centred)
chapter.table(
    ["frames", "stuck units", "right move", "95% interval"],
    [
        [
            name,
            *(f"{repair[f'verbal.repair.{name}.{key}']:.0%}" for key in ("stuck", "move")),
            " to ".join(f"{repair[f'verbal.repair.{name}.move.{end}']:.0%}" for end in ("low", "high")),
        ]
        for name in ("raw", "centred")
    ],
)

# %% [markdown]
# That is a short trial from one seed: an encoder a quarter as wide, trained for
# {glue:text}`verbal.repair.updates` updates to name the move alone, and marked on a validation game. A new
# `PaperExplainer` centres its frames, but **the seven models on this page were trained on raw frames**. Until
# they are trained again, every comparison that rests on model 6 is inconclusive.
#
# ## Where does it look?
#
# The weights $a_t$ of {eq}`pacman-decoder` say how the decoder shares its attention among the three inputs
# as it writes each word. Here they are for the pair at the top of the page.

# %% tags=["hide-input"]
model = learned.load_explainer("paper")
(sentence,), attention = model.write(inputs)
figure, axes = plt.subplots(figsize=(8, 1.9))
image = axes.imshow(attention[0, : len(sentence) + 1].T, cmap=style.IMPORTANCE, vmin=0, vmax=1, aspect="auto")
axes.set_xticks(
    range(attention.shape[1]), [*sentence, "(end)"][: attention.shape[1]], rotation=60, ha="right"
)
axes.set_yticks(range(3), ["frames", "positions", "saliency"])
figure.colorbar(image, label="attention")
chapter.show(
    figure,
    "**Attention shifts from word to word**, as in the paper's Figure 6. Darker is more.",
    alt="A heat map with a row for each of three inputs and a column for each word of a sentence.",
)

# %% [markdown]
# In the paper's one such picture the position map gets the most attention. Does that mean that it matters
# most? Attention is a weight on a vector whose size the network also chooses, so a better test is to hand
# the model another moment's input and see how much worse it gets.

# %% tags=["hide-input"]
looked = chapter.stored(stress.attention).figures
chapter.table(
    ["over a quarter of the test pairs", *inputs._fields],
    [
        ["mean attention", *(f"{looked[f'verbal.attention.{name}']:.0%}" for name in inputs._fields)],
        ["extra loss if swapped (nats)", *(f"{looked[f'verbal.swap_cost.{x}']:.2f}" for x in inputs._fields)],
    ],
)

# %% [markdown]
# Both tests put **saliency first**, not position. But they disagree about the frames, which draw
# {glue:text}`verbal.attention.frames:.0%` of the attention, more than the positions do, and yet can be
# swapped for another moment's at a cost of only {glue:text}`verbal.swap_cost.frames:.2f` nats. We have
# seen why the frames tell it little. The weights must sum to 1, so the model rests its attention on
# the frames for words like "Pac-Man" and "to", which need no input at all.
#
# ## Try to prove it wrong: predicting the next move
#
# Train the same model on the *next* step's sentence and it becomes a forecaster, unlike its teacher. The
# paper does so for models 6 and 7, and reports that both name the right move more than 64% of the time.
#
# Is that a lot? A step is a fifteenth of a second, and mostly she keeps going. So we add two forecasters
# that learn nothing. One knows only which way she faces. The other repeats the agent's last push of the
# joystick, which the models are not shown. We report apart the {glue:text}`verbal.next.turns:.0%` of steps
# on which the move differs from her heading: she is turning, reversing, or about to.

# %% tags=["hide-input"]
chapter.stored(learning.next_step_models)
forecast = chapter.recompute(judging.next_action)
forecasters = {"heading": "keeps her heading", "repeat": "repeats the last push"}
forecasters |= {"model6": f"6. {STATE_ONLY}", "model7": f"7. {FULL_MODEL}"}
chapter.table(
    ["accuracy", "all steps", "going straight", "turning"],
    [
        [
            name,
            *(
                f"{forecast.figures[f'verbal.next.{key}.{part}']:.1%}"
                for part in ("all", "straight", "turns")
            ),
        ]
        for key, name in forecasters.items()
    ],
)

# %% [markdown]
# Keeping her heading scores {glue:text}`verbal.next.heading.all:.1%`, so in our games the paper's 64% would
# be no achievement. Model 6 does not reach even that, but has the fault that we found above. Model 7 scores
# **{glue:text}`verbal.next_action_accuracy:.1%`** ({glue:text}`verbal.next.model7.all.low:.1%` to
# {glue:text}`verbal.next.model7.all.high:.1%`), and foresees most turns. Yet its lead over repeating the
# last push is {glue:text}`verbal.next.model7.over_repeat:+.1%`
# ({glue:text}`verbal.next.model7.over_repeat.low:+.1%` to
# {glue:text}`verbal.next.model7.over_repeat.high:+.1%`): **overall, it forecasts as well as knowing what
# the agent is doing now, and no better**. What it gains on turns it loses on the straight.
#
# Precision and recall for each move, as in the paper's Table 3:

# %% tags=["hide-input"]
moves = [move.word for move in pacman.Move]
chapter.table(
    ["precision / recall", *moves],
    [
        [name, *("{:.2f} / {:.2f}".format(*forecast.details[key][move]) for move in moves)]
        for key, name in forecasters.items()
    ],
)

# %% [markdown]
# ## Side by side
#
# Four test moments, evenly spaced and not picked for their quality. On top, both explainers describe the
# present move. Below, the learned one forecasts the next, and the arrow still shows the present one.

# %% tags=["hide-input"]
figure, grid = plt.subplots(2, 2, figsize=(8, 8))
for row, (group, tense) in zip(grid, [("seven", "now"), ("next", "next")], strict=True):
    written, facts = learning.load_sentences(group)
    seeds, steps = facts["moments"].T
    early = np.flatnonzero((seeds == episode.seed) & (steps < len(episode.actions)))
    picks = early[(np.array([1, 2] if tense == "now" else [3, 4]) * len(early)) // 5]
    for axes, pick, still in zip(row, picks, stills(episode, steps[picks].tolist()), strict=True):
        draw_game(axes, still, episode.actions[steps[pick]])
        ruled, guessed = (written["test"][name][pick] for name in (RULES, FULL_MODEL))
        write_under(axes, f"Rules, {tense}: {ruled}", f"Learned, {tense}: {guessed}", width=52)
chapter.show(
    figure,
    "**The learned sentences are fluent.** Whether they are true is the next chapter's question.",
    alt="Four game screens, each with a rule-based and a learned sentence beneath it.",
)

# %% [markdown]
# ## Where we depart from the paper
#
# - **The widths are ours**, since the paper gives none: {glue:text}`verbal.seven.width` filters in each 10
#   × 10 convolution, four times as many numbers for each input's vector, and eight times as many in the
#   GRU.
# - **From feature maps to a vector** is a step that the paper leaves open. We keep each feature's maximum
#   on a 6 × 6 grid and over the whole map. That may be too coarse for the proposed encoder when it has only
#   the frames. Our ResNet (four blocks) and VGG (eight
#   convolutions) are small, and trained from scratch.
# - **Half of the training pairs are shown in a mirror**, with left and right swapped, and saliency is
#   compressed by asinh. The optimiser is AdamW, with dropout after the grid. The paper gives no training
#   settings.
# - **We added three validation games**, and decode a tenth of the training pairs for the training scores.
# - **Forecasts use the same inputs** with the following step's sentence, wherever the rules have one.
# - **Our BLEU is not on the paper's scale.** The agent differs, and our template is shorter. Our sentences
#   may also be easier: many name just one dot, and the next chapter shows how much a model that
#   learns nothing can score.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: how much can one unit see?
# :label: pacman-receptive-field
#
# On a 100 × 100 input, how wide a patch does one output of the frame encoder depend on? And one of the
# saliency encoder, with its two poolings? The attention area is 50 cells across. What follows?
# ```
#
# ```{solution-start} pacman-receptive-field
# :class: dropdown
# ```
#
# Two 10-wide kernels see $10 + 9 = 19$ cells. With pooling, the first kernel and pool see 11; the second
# kernel adds 9 steps of 2 cells, and the second pool one more: $11 + 18 + 2 = 31$. A unit can relate
# Pac-Man to an object only if both are in its patch. For the frames that fails beyond about 19 cells, short
# of the area's radius of 25, so the later layers must work out such directions from absolute positions,
# separately for every part of the maze.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: BLEU-1 by hand
# :label: pacman-bleu-by-hand
#
# Write `bleu_1(sentence, reference)` from {eq}`pacman-bleu`, splitting words at spaces. A word counts only
# as many times as the reference has it.
# ```
#
# ```{solution-start} pacman-bleu-by-hand
# :class: dropdown
# ```


# %% tags=["solution"]
def bleu_1(sentence, reference):
    """Two strings -> one number from 0 to 1."""
    said, wanted = Counter(sentence.split()), Counter(reference.split())
    penalty = min(1, np.exp(1 - wanted.total() / said.total()))
    return penalty * (said & wanted).total() / said.total()


said, wanted = "moves left to eat the dot", "moves right to eat the dot on the left"
assert np.isclose(bleu_1(said, wanted), bleu([said], [wanted])[0])

# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
check(bleu_1)

# %% [markdown]
# ```{exercise} Interpret: the paper's first row
# :label: pacman-first-row
#
# In the paper, model 1 scores a BLEU-4 of 0.153 on its *training* pairs. Model 6 is the same network with
# two inputs fewer, and scores 0.635. Is that evidence that extra inputs need attention?
# ```
#
# ```{solution-start} pacman-first-row
# :class: dropdown
# ```
#
# Hardly. Model 1 could copy model 6 by giving the extra inputs no weight, so its best fit to the training
# pairs is at least as good. A far worse fit points to a run that failed to optimise, and not to a limit of
# the design. With one run for each model, the two cannot be told apart. The same caution applies to small
# gaps in our own table.
#
# ```{solution-end}
# ```
