# %% [markdown]
# # Is the sentence true?
#
# The learned explainer writes fluently, and its BLEU is high. But an explanation that names the wrong ghost
# is worse than none. This chapter marks sentences for what they *say*, builds a model that almost never
# points at something that is not there, and ends with the one test that needs people.

# %% tags=["parameters"]
profile = "quick"
device = "auto"
budget = 1.0

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np

from xgail_lib import pacman
from xgail_lib.course.chapter import Chapter
from xgail_lib.course.charts import draw_shares
from xgail_lib.course.studies.explorers import game_views
from xgail_lib.course.studies.pacman import frames, judging, learning, stress
from xgail_lib.course.studies.pacman.learning import CENTRED, COMMONEST, NEIGHBOUR
from xgail_lib.exercises import check
from xgail_lib.pacman import learned, survey
from xgail_lib.pacman.language import NAMED_KINDS
from xgail_lib.pacman.learned import TABLE_1, centred_model
from xgail_lib.pacman.learned.scoring import bleu, judge
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.viz import explorers, style
from xgail_lib.viz.pacman import draw_game, draw_saliency, stills, write_under

chapter = Chapter(profile, device, budget)
trained = chapter.stored(learning.centred_model)

agent, episode = pacman.load_agent(), shipped_episodes("test")[0].until(1500)
steps = frames.busiest(episode.rams()[:-1], 3)
pairs, moments = learned.pairs_at(agent, episode, steps), stills(episode, steps)
theirs, ours = (learned.speak(learned.load_explainer(name), pairs) for name in ("paper", "centred"))

figure, row = plt.subplots(1, 3, figsize=(8, 4.9))
for axes, still, ruled, *sentences in zip(row, moments, pairs.explanations, theirs, ours, strict=True):
    draw_game(axes, still, agent.act(still.ram), ruled.objects if ruled else ())
    taught = ruled.text if ruled else "(skipped)"
    guesses = ["the same." if sentence == taught else sentence for sentence in sentences]
    lines = zip(("Rules", "Paper's model", "Ours"), (taught, *guesses), strict=True)
    write_under(axes, *(f"{name}: {text}" for name, text in lines), width=40)
chapter.show(
    figure,
    "**Three crowded junctions from a test game. Check each sentence against its picture.** "
    "The white frames mark the objects that the rules name.",
    alt="Three game screens, each with three sentences beneath it.",
)

# %% [markdown]
# **You will learn** why BLEU is nearly blind to a lie, how to mark generated text by parsing it, how much a
# model gains from a design that fits the task, and how to run the paper's user test with your own class.
#
# **You need** {doc}`10_learning_to_explain`.
#
# **It takes** about 45 minutes to study. The page runs in under a minute; retraining our model and redoing
# the stress tests takes about a quarter of an hour on one core.
#
# ## BLEU hardly notices a lie
#
# Start with a case whose answer we know: the second sentence below is false in the one way that matters
# most. The third is true, and merely worded otherwise.

# %%
truth = "Pac-Man moves right to avoid the ghost on the left and to eat the dot on the right."
lie = "Pac-Man moves left to avoid the ghost on the left and to eat the dot on the right."
rewording = "Pac-Man moves right to eat the dot on the right and to avoid the ghost on the left."
for name, sentence in {"lie": lie, "rewording": rewording}.items():
    same = pacman.parse(sentence) == pacman.parse(truth)
    print(f"{name}: BLEU-4 {bleu([sentence], [truth])[3]:.2f}, says the same: {same}")

# %% tags=["remove-input"]
_ = chapter.recompute(judging.bleu_of_lies)

# %% [markdown]
# Reverse the move in *every* test sentence, so that all of them are false, and they still score a BLEU-4 of
# {glue:text}`verbal.lie.opposite_move:.2f`. That is about what the paper's full model scores here
# ({glue:text}`verbal.bleu4_paper_model:.2f`). Most of a sentence is template, and BLEU counts template.
#
# ## Mark what it says
#
# Our sentences parse, so we can compare structures. Let $\hat M$ and $M$ be the (kind, direction) pairs
# that a model and the rules name, and $S$ those of all objects on the screen, each counted as often as it
# occurs. Then
#
# $$
# \text{directions right} \iff \hat M = M,
# \qquad
# \text{invented} \iff \hat M \not\subseteq S.
# $$ (pacman-marks)
#
# *Objects right* asks the first question of the kinds alone, and an *exact* match also needs the right move
# and roles. Inventing is the worst fault: the sentence points where no such thing is, at any distance.

# %% tags=["hide-input"]
chapter.source(judge)

# %% [markdown]
# ## An eighth model: look from where she stands
#
# Every word in these sentences is relative to Pac-Man, yet the paper's encoder sees the maze from above. It
# has to learn "a ghost on her left" again for each place where she might be. Our model takes the same three
# inputs, and makes three changes.
#
# 1. **Centre the view.** The position map says where she is, so crop the pictures round her, and gather the
#    saliency on a dartboard of eight directions and nine rings.
# 2. **Share what is symmetric.** One small network reads every direction, and one scores every move.
# 3. **Decide, then speak.** Predict the move $a$ and the number $n_{dk}$ of objects of kind $k$ to name in
#    direction $d$, and leave the wording to the template, which needs no learning:
#
# $$
# \ell = -\log p(a) - \sum_{d, k} \log p(n_{dk}).
# $$ (pacman-structure-loss)

# %% tags=["hide-input"]
board = centred_model.centred_view(pairs[:1].inputs()).board[0]
figure = plt.figure(figsize=(8, 2.1))
axes = figure.add_subplot(1, 6, 1)
draw_saliency(
    axes,
    moments[0],
    pacman.object_saliency(agent.probe(pairs.rams[0]), pacman.read_scene(pairs.rams[0]).others),
)
for index, kind in enumerate(NAMED_KINDS):
    axes = figure.add_subplot(1, 6, index + 2, projection="polar", theta_offset=np.pi / 2, theta_direction=-1)
    signed = (board[:, :, index, 2] - board[:, :, index, 3]).T.repeat_interleave(6, dim=1)
    angles = np.linspace(-0.5, 7.5, 49) * np.pi / 4
    axes.pcolormesh(angles, np.arange(10), signed, cmap=style.SIGNED, vmin=-2, vmax=2)
    axes.set_xticks(angles[:-1:6] % (2 * np.pi), [])
    axes.set(title=kind, yticks=[])
chapter.show(
    figure,
    "**The first junction above, on the dartboard.** Pac-Man is at the centre of each board, "
    "so an object above her looks the same wherever she is. Blue is negative saliency, and red positive.",
    alt="A saliency map beside five round boards, one for each kind of object, with some cells shaded.",
)

# %% tags=["hide-input"]
chapter.source(learned.CentredExplainer.loss)

# %% [markdown]
# It has {glue:text}`verbal.best.parameters:,` weights, and trains on the same
# {glue:text}`verbal.train_pairs:,` pairs in {glue:text}`verbal.best.training_minutes:.0f` minutes on one
# CPU core. In fairness to the paper: we built in the *form* of the answer, its eight directions and its
# template, while the paper's decoder could learn any language. Which objects to name, and which move she
# makes, are learned.
#
# ## The marks
#
# Three baselines keep everyone honest. One always says the most common training sentence. Another copies
# the sentence of the training pair whose inputs look most alike. The third is a few lines that are told her
# move and the list of objects, which no model is, but **never see the saliency**. We chose its form on a
# validation game. All are marked on the same {glue:text}`verbal.test_pairs:,` test pairs.

# %% tags=["hide-input"]
chapter.source(judging.guess_without_saliency)
marks = chapter.recompute(judging.what_sentences_say).figures
marks |= chapter.recompute(judging.bleu_of_eighth).figures | chapter.recompute(judging.bleu_of_seven).figures
names = {name: name for name in (COMMONEST, NEIGHBOUR, judging.NO_SALIENCY)}
names |= {variant: f"{number}. {variant}" for number, variant in enumerate(TABLE_1, 1)}
names[CENTRED] = "**8. ours**"
questions = ["action", "objects", "directions", "exact", "invented"]
chapter.table(
    ["model", "BLEU-4", "move", *questions[1:]],
    [
        [
            label,
            f"{marks[f'verbal.bleu4.{judging.KEYS[name]}']:.3f}",
            *(f"{marks[f'verbal.{question}.{judging.KEYS[name]}']:.1%}" for question in questions),
        ]
        for name, label in names.items()
    ],
)

# %% [markdown]
# One fixed sentence scores a BLEU-4 of {glue:text}`verbal.bleu4.commonest:.2f`, and copying from the
# nearest training pair scores {glue:text}`verbal.bleu4.neighbour:.2f`. The paper's full model does much
# better, and says exactly what the rules say {glue:text}`verbal.exact.model7:.0%` of the time. The rule that
# knows nothing of the agent gets {glue:text}`verbal.exact.no_saliency:.0%`, so most of that score needs no
# saliency. (Model 6 failed to train, as the last chapter showed.) And of model 7,
# **{glue:text}`verbal.invented.model7:.0%` of the sentences point where no such object is**, in words as
# fluent as the rest. The mark is strict: missing by one of the eight directions counts.
#
# Ours, with 95% intervals over stretches of play, and from one training run:
#
# - a BLEU-4 of **{glue:text}`verbal.bleu4_best:.3f`** ({glue:text}`verbal.bleu4.best.low:.3f` to
#   {glue:text}`verbal.bleu4.best.high:.3f`);
# - an exact match in **{glue:text}`verbal.exact.best:.1%`** ({glue:text}`verbal.exact.best.low:.1%` to
#   {glue:text}`verbal.exact.best.high:.1%`);
# - the right move in **{glue:text}`verbal.action.best:.1%`** ({glue:text}`verbal.action.best.low:.1%` to
#   {glue:text}`verbal.action.best.high:.1%`), where her heading alone would give
#   {glue:text}`verbal.action.heading:.1%`;
# - an invented object in **{glue:text}`verbal.invented.best:.1%`** (at most
#   {glue:text}`verbal.invented.best.high:.1%`).
#
# We made the three changes together, so the table does not say what each is worth.
#
# These averages flatter every model, because {glue:text}`verbal.sentences_one:,` of the test sentences name
# a single object. Here is the exact match by the number of objects that the rules name.

# %% tags=["hide-input"]
sizes = {"one": "one object", "two": "two", "more": "three or four", "several": "two or more"}
chapter.table(
    ["exact match", *(f"{label} ({marks[f'verbal.sentences_{size}']:,})" for size, label in sizes.items())],
    [
        [label, *(f"{marks[f'verbal.exact_{size}.{judging.KEYS[name]}']:.0%}" for size in sizes)]
        for name, label in names.items()
    ],
)

# %% [markdown]
# On sentences with several objects, the paper's model is right {glue:text}`verbal.exact_several.model7:.0%`
# of the time, **far behind the rule without saliency** at {glue:text}`verbal.exact_several.no_saliency:.0%`.
# Ours gets {glue:text}`verbal.exact_several_objects:.0%` ({glue:text}`verbal.exact_several.best.low:.0%` to
# {glue:text}`verbal.exact_several.best.high:.0%`), and with three or four objects it is no better than that
# rule. Its BLEU-4 of {glue:text}`verbal.bleu4_best:.2f` shows none of this.
#
# Now watch every explainer at once on a test game, and hunt for a frame where one of them is wrong. The
# colours show what an object does to her move's *value*. The verified sentence goes by its *lead* over her
# other moves, so it may send her toward something red.

# %% tags=["hide-input"]
chapter.stored(game_views)
explorers.game()

# %% [markdown]
# ## Try to prove it wrong
#
# Besides forecasting, the paper gives two reasons to prefer a learned explainer, and measures neither. As
# everywhere, "the paper's model" is our build of it, explaining our agent.
#
# ### Does it tolerate noise?
#
# We damage the saliency and give the same damaged numbers to the rules and to both models. Noise is added
# to every object: a tenth of a dot's reward, or a whole dot's. Or objects go missing, as when a recogniser
# fails. The marks are whether the objects and directions of the *undamaged* sentence still come out, and
# whether the right move does. **This test favours the rules**: they wrote that sentence, so they start at
# 100%, and they are told the move. They lose the second mark only by falling silent.

# %% tags=["hide-input"]
damaged = chapter.stored(stress.damaged_saliency).figures
figure, (above, below) = plt.subplots(2, sharex=True, figsize=(8, 4.4))
explainers = {"rules": "the rules", "model7": "the paper's model", "best": "ours"}
damages = {damage: damage.replace("_", " ") for damage in stress.DAMAGE}
draw_shares(above, damaged, "verbal.{group}.directions.{series}", damages, explainers)
draw_shares(below, damaged, "verbal.{group}.action.{series}", damages, explainers)
above.set_title("Right objects and directions")
below.set_title("Right move")
figure.legend(*above.get_legend_handles_labels(), loc="outside lower center", ncols=3)
chapter.show(
    figure,
    "**Damage costs every explainer its objects, but the learned ones mostly keep the move.** Whiskers are "
    "95% intervals over stretches of play.",
    alt="Two rows of bars for three explainers under five conditions. The upper row falls much further.",
)

# %% [markdown]
# A little noise hardly moves the paper's model, from {glue:text}`verbal.clean.directions.model7:.0%` to
# {glue:text}`verbal.some_noise.directions.model7:.0%`, while the rules fall to
# {glue:text}`verbal.some_noise.directions.rules:.0%`. So it is steadier, but it is still the less accurate.
# With much noise it scores {glue:text}`verbal.much_noise.directions.model7:.0%` to their
# {glue:text}`verbal.much_noise.directions.rules:.0%`, and with half of the objects missing the three are
# level. With all of them missing, it still guesses right
# {glue:text}`verbal.all_missing.directions.model7:.0%` of the time, where the rules and our model score
# nothing.
#
# On the move, the paper has a point. With half of the objects missing its model names the right one
# {glue:text}`verbal.half_missing.action.model7:.0%` of the time, to the rules'
# {glue:text}`verbal.half_missing.action.rules:.0%`. With all of them missing it manages
# {glue:text}`verbal.all_missing.action.model7:.0%`, about what her heading alone would give. Neither model
# met damaged saliency in training.
#
# ### Does it explain the frames that the rules skip?
#
# A network always says *something*. With no reference to compare, we ask only the least that one could: is
# it a whole sentence with a reason, does it name the move that she makes, and do its objects exist?

# %% tags=["hide-input"]
skipped = chapter.stored(stress.skipped_frames).figures
asked = {
    "well_formed": "gives a reason",
    "action": "right move",
    "invented": "invents",
    "true": "passes all three",
}
chapter.table(
    ["on skipped frames", *asked.values()],
    [
        [explainers[key], *(f"{skipped[f'verbal.skipped.{question}.{key}']:.0%}" for question in asked)]
        for key in stress.MODELS
    ],
)

# %% [markdown]
# The paper's model has a reason for {glue:text}`verbal.skipped.well_formed.model7:.0%` of these frames, and
# in {glue:text}`verbal.skipped.invented.model7:.0%` it makes an object up. Only
# {glue:text}`verbal.skipped.true.model7:.0%` of its sentences pass all three checks. Ours passes no more
# often, at {glue:text}`verbal.skipped.true.best:.0%`, but it fails differently: it often names the move and
# no reason, and it invents in {glue:text}`verbal.skipped.invented.best:.0%`. Neither has seen such frames
# in training, because the teacher skipped them. **Speaking everywhere is not the same as explaining
# everywhere.**
#
# There is a deeper limit. A perfect student would only reproduce the rules, and
# {doc}`09_rules_to_sentences` showed how often their reasons are not the agent's. When you can query the
# agent, ask it: `pacman.describe` needs no training, and checks what it says.
#
# ## Do people like it?
#
# The paper has 150 people's ratings of explanations, from 1 to 7, in two groups or *arms*. They rated
# sentences a little above saliency maps alone: 5.11 against 4.89 for the rules, and 5.08 against 4.93 for
# the learned model. **We cannot rerun that study, and this book holds no human ratings.** We can check its
# arithmetic. With $d$ each person's mean rating of sentences minus that of maps, and $\bar d$ and $s_d$ its
# mean and standard deviation over the $n$ people,
#
# $$
# t = \frac{\bar d}{s_d / \sqrt{n}},
# $$ (pacman-paired-t)
#
# on $n - 1 = 74$ degrees of freedom in each arm.

# %% tags=["hide-input"]
p_values = chapter.recompute(judging.reported_p_values).figures
chapter.table(
    ["arm", "the paper's t", "the paper's p", "p from that t"],
    [
        [arm, f"{t:.3f}", p, f"{p_values[f'verbal.p.{arm}']:.4f}"]
        for arm, (t, p) in judging.PAPERS_T_TESTS.items()
    ],
)

# %% [markdown]
# The arithmetic is right. Note, though, that the learned arm only just passes 0.05, that the sentence was
# shown *in addition to* the map, and that satisfaction is not truth: a fluent false sentence may please as
# much as a true one.
#
# You can run the study yourself. The first call writes one HTML file that works offline, with the paper's
# two tasks of ten trials in random order. Each participant saves a CSV file, and the second call analyses a
# folder of them.
#
# ```python
# from xgail_lib.pacman.survey import analyse_answers
# from xgail_lib.viz.questionnaire import write_questionnaire
#
# write_questionnaire("study.html")     # each participant gets one of the two arms at random
# analyse_answers("answers/")           # for each arm: means, standard errors, t and p
# ```
#
# The {doc}`reference page <../book/pacman_reference>` has the details.

# %% [markdown]
# ## Where we depart from the paper
#
# - **The marks, the baselines, the stress tests and the eighth model are our additions.** The paper judges
#   its models by loss, BLEU and the next action.
# - **The reference sentences are rule-labelled**, as in the paper. Matching them shows that a model
#   imitates the rules, and not that it has found the agent's reasons.
# - **The user test was not rerun.** Our questionnaire follows the paper's design in our own words. It puts
#   a statement to agree with, where the paper asks a question, and marks the move with an arrow.

# %% [markdown]
# ## Exercises
#
# ```{exercise} Derive: the price of one wrong word
# :label: pacman-one-wrong-word
#
# A sentence of $T$ tokens has one wrong word, far from either end. Find its BLEU-4 from {eq}`pacman-bleu`.
# What happens as the template gets wordier?
# ```
#
# ```{solution-start} pacman-one-wrong-word
# :class: dropdown
# ```
#
# There are $T - n + 1$ runs of $n$ tokens, and the wrong word spoils $n$ of them. So BLEU-4 is
# $\prod_{n=1}^4 \bigl(1 - \tfrac{n}{T - n + 1}\bigr)^{1/4} \approx 1 - 2.5 / T$. Padding the template
# raises the score toward 1, and the sentence is as false as ever. This is why we fixed a short template
# before training anything.
#
# ```{solution-end}
# ```
#
# ```{exercise} Code: how many people do you need?
# :label: pacman-power
#
# Write `study_power(people, effect)`: the share of 1,000 *simulated* studies in which `survey.compare` gives
# $p < 0.05$, if each person's $d$ is normal with mean `effect` and standard deviation 1. The paper's learned
# arm has $\bar d / s_d = 2.020 / \sqrt{75}$. If that is the true effect, how would a class of 30 fare?
# ```
#
# ```{solution-start} pacman-power
# :class: dropdown
# ```


# %% tags=["solution"]
def study_power(people, effect):
    """The number of people and the true effect -> one number from 0 to 1."""
    differences = np.random.default_rng(0).normal(effect, 1, (1000, people))  # simulated
    return np.mean([survey.compare(d, np.zeros(people)).p < 0.05 for d in differences])


print({people: f"{study_power(people, 2.020 / np.sqrt(75)):.0%}" for people in (30, 75, 150)})

# %% [markdown]
# Even an exact repeat would succeed only half the time, and a class that finds nothing has refuted nothing.
#
# ```{solution-end}
# ```

# %% tags=["check"]
check(study_power)

# %% [markdown]
# ```{exercise} Interpret: a cheap way never to invent
# :label: pacman-never-invent
#
# A model that says only "Pac-Man moves left." never invents an object. Nor does one that names whichever
# dot is nearest. What does that say about the *invented* column, and which column guards against each?
# ```
#
# ```{solution-start} pacman-never-invent
# :class: dropdown
# ```
#
# Not inventing is necessary and far from sufficient: silence passes, and so does anything true but beside
# the point. *Directions* catches both, because it demands the very objects that the rules chose. Any single
# mark can be gamed, so read them together, and beside the baselines.
#
# ```{solution-end}
# ```
