"""How often the explainers speak, and tests of whether what they say is true."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from xgail_lib.course.records import Lab, Result, recorded_as
from xgail_lib.course.studies.pacman.evidence import strongest
from xgail_lib.course.studies.pacman.frames import mean_over_play, recorded_rams, share, spread
from xgail_lib.pacman import Silence, sarfa, watch
from xgail_lib.pacman.agent import Agent, load_agent, untrained_agent
from xgail_lib.pacman.language import CLASS_ONE, directions_of, mention_of
from xgail_lib.pacman.maze import atlas
from xgail_lib.pacman.policies import Decision
from xgail_lib.pacman.rules import RADIUS, apply_rules, explain_by_rules
from xgail_lib.pacman.saliency import object_saliency
from xgail_lib.pacman.scene import (
    DOT,
    GHOST,
    MAZE,
    PACMAN_SLOT,
    SPRITE_X,
    SPRITE_Y,
    GameObject,
    Move,
    Scene,
    maze_distances,
    read_scene,
    without,
)
from xgail_lib.pacman.verified import BECAUSE_OF, ENOUGH, Group, Trial, describe, matched_groups

RADII = (12, 16, 24, 32, RADIUS, 56, 80)
STEPS_TO_EAT, STEPS_TO_ESCAPE = 30, 8  # two seconds, and half a second
CONTROLS = ("named", "matched", "nearest", "random")
EXPLAINERS: dict[str, Callable[[Agent, np.ndarray], Any]] = {"rules": explain_by_rules, "verified": describe}


@recorded_as("pacman_rule_coverage")
def rule_coverage(lab: Lab) -> Result:
    """The share of frames in play that the paper's rules explain, for several attention areas.

    Step III does not say whether a dot may be named with no special object to set its threshold. Our rules
    name it, and the "strict" figures skip such frames.
    """
    agent, rams = load_agent(), recorded_rams()
    explained, strictly = defaultdict(list), defaultdict(list)
    for ram in rams[spread(rams, lab.scaled(1500, least=20))]:
        scene = read_scene(ram)
        saliency = object_saliency(agent.probe(ram), scene.within(max(RADII)))
        for radius in RADII:
            said = apply_rules(scene, saliency, radius)
            explained[radius].append(said is not None)
            strictly[radius].append(said is not None and any(item.kind != DOT for item in said.objects))
    figures = share("pacman.rule_coverage", explained[RADIUS])
    figures |= share("pacman.rule_coverage_smallest_area", explained[min(RADII)])
    figures |= share("pacman.rule_coverage_strict", strictly[RADIUS])
    figures |= share("pacman.rule_coverage_strict_smallest_area", strictly[min(RADII)])
    curve = {
        "radii": RADII,
        "coverage": [np.mean(explained[radius]) for radius in RADII],
        "strict": [np.mean(strictly[radius]) for radius in RADII],
    }
    return Result(figures, settings={"radius": RADIUS, "frames": len(explained[RADIUS])}, details=curve)


@recorded_as("pacman_verified_coverage")
def verified_coverage(lab: Lab) -> Result:
    """What `describe` says at junctions of the test games, beside random groups and untrained networks."""
    agent, rams, rng = load_agent(), recorded_rams(), np.random.default_rng(1)
    frames = rams[spread(rams, lab.scaled(1500, least=20), junctions=True)]
    said, seconds = zip(*(_timed(agent, ram) for ram in frames), strict=True)
    by_chance: list[bool] = []
    for ram, found in zip(frames, said, strict=True):
        if found and found.objects:
            trial = Trial(Decision(agent, ram))
            chance = matched_groups(trial.decision.scene, found.objects, 1, rng)
            by_chance.extend(trial.effects(chance) >= ENOUGH)
    untrained = [untrained_agent("distances", seed) for seed in range(5)]
    baseless = [describe(untrained[index % 5], ram) for index, ram in enumerate(frames[::3])]
    outcomes = {
        "coverage": [bool(found and found.objects) for found in said],
        "coverage_untrained": [bool(found and found.objects) for found in baseless],
        "coverage_random_groups": by_chance,
        "one_object": [len(found.objects) == 1 for found in said if found and found.objects],
        "close_calls": [bool(found and found.close) for found in said],
        "silent": [not found for found in said],
    }
    figures = {key: x for name, hits in outcomes.items() for key, x in share(f"pacman.{name}", hits).items()}
    figures |= {"pacman.junction_frames": len(said), **_latency("pacman.describe_ms", seconds)}
    return Result(
        figures, 1, details=dict(Counter(found.name for found in said if isinstance(found, Silence)))
    )


@recorded_as("pacman_pixel_sentences")
def pixel_sentences(lab: Lab) -> Result:
    """What `describe` says of the pixel agent at junctions of its own games, and how long it takes."""
    agent, seeds = load_agent("pixels"), range(40_000, 40_000 + lab.scaled(3))
    moments = (moment for seed in seeds for moment in watch(agent, seed, lab.scaled(1200, least=100)))
    junctions = (sight for sight, _ in moments if read_scene(sight.ram).at_junction)
    said, seconds = zip(*(_timed(agent, sight) for sight in islice(junctions, 0, None, 3)), strict=True)
    figures = share("pacman.pixels.coverage", [bool(found and found.objects) for found in said])
    return Result(
        figures | _latency("pacman.pixels.describe_ms", seconds), list(seeds), {"frames": len(said)}
    )


def _timed(agent: Any, state: Any) -> tuple[Any, float]:
    atlas()  # the maze tables are built once, and are not timed
    started = time.process_time()
    return describe(agent, state, or_why=True), time.process_time() - started


def _latency(name: str, seconds: Sequence[float]) -> dict[str, float]:
    return {name: 1000 * float(np.mean(seconds)), f"{name}_p95": 1000 * float(np.quantile(seconds, 0.95))}


def named_by_each(agent: Agent, ram: np.ndarray) -> dict[str, Group]:
    """The objects that each explainer names. SARFA names the one of highest saliency."""
    said = {name: explain(agent, ram) for name, explain in EXPLAINERS.items()}
    named = {name: found.objects if found else () for name, found in said.items()}
    return named | {"sarfa": strongest(sarfa(agent, ram))}


@recorded_as("pacman_flips")
def flips(lab: Lab) -> Result:
    """At junctions: does removing what a sentence names change the move more than removing as many others?"""
    agent, rams, rng = load_agent(), recorded_rams(), np.random.default_rng(0)
    flipped, sizes = defaultdict(list), defaultdict(list)
    for ram in rams[spread(rams, lab.scaled(1200, least=20), junctions=True)]:
        scene, move = read_scene(ram), Move(agent.act(ram))
        by_distance = scene.within(np.inf)
        shuffled = [by_distance[index] for index in rng.permutation(len(by_distance))]
        for name, named in named_by_each(agent, ram).items():
            if count := len(named):
                groups = [named, nearest_alike(scene, named, move), by_distance[:count], shuffled[:count]]
                sizes[name].append(count)
                for removed, scores in zip(CONTROLS, agent.probe(ram)(groups), strict=True):
                    flipped[name, removed].append(float(scores.argmax() != move))
    figures = {}
    for name in (*EXPLAINERS, "sarfa"):
        figures[f"pacman.flips.{name}.objects"] = float(np.mean(sizes[name] or 0))
        for removed in CONTROLS:
            figures |= share(f"pacman.flips.{name}.{removed}", flipped[name, removed])
        gain = np.subtract(flipped[name, "named"], flipped[name, "matched"])
        figures |= mean_over_play(f"pacman.flips.{name}.over_matched", gain if len(gain) > 1 else np.zeros(2))
    return Result(figures, seed=0)


def nearest_alike(scene: Scene, named: Group, move: Move) -> list[GameObject]:
    """For each named object, the nearest of its kind on its side of her: ahead of the move, or not.

    It uses no saliency, and may be the named object itself.
    """
    objects = scene.within(np.inf)
    roles = (
        mention_of(x.kind, way, move).role
        for x, way in zip(objects, directions_of(scene, objects), strict=True)
    )
    sort = {item: (item.kind, role) for item, role in zip(objects, roles, strict=True)}
    wanted = Counter(sort[item] for item in named)
    return [item for key, count in wanted.items() for item in [x for x in objects if sort[x] == key][:count]]


@recorded_as("pacman_unseen_changes")
def unseen_changes(lab: Lab) -> Result:
    """Can a reader tell whether the move will survive a change that no explainer has tried?

    The reader expects a new move just when the change touches a named object. The score is balanced
    accuracy, the mean of the hit rates on moves that do and do not change, so guessing scores one half.
    """
    agent, rams, rng = load_agent(), recorded_rams(), np.random.default_rng(0)
    touched, changed = defaultdict(list), defaultdict(list)
    for ram in rams[spread(rams, lab.scaled(1200, least=40), junctions=True)]:
        scene, move = read_scene(ram), agent.act(ram)
        objects = scene.within(np.inf)
        named = named_by_each(agent, ram) | {
            "nearest": objects[:1],
            "random": [objects[rng.integers(len(objects))]],
        }
        for kind, (edited, affected) in _changes(ram, objects, rng).items():
            changed[kind].append(agent.act(edited) != move)
            for name, group in named.items():
                touched[kind, name].append(bool(set(group) & set(affected)))
    figures: dict[str, float] = {}
    for (kind, name), expected in touched.items():
        happened = np.array(changed[kind])
        weight = 0.5 / np.where(happened, happened.mean(), 1 - happened.mean())
        right = np.equal(expected, happened)
        score = float((weight * right).mean())
        spread_of = mean_over_play(f"pacman.predicts.{kind}.{name}", weight * (right - score))
        figures |= {key: score + value for key, value in spread_of.items()}
        figures[f"pacman.predicts.{kind}.changed"] = float(happened.mean())
    return Result(figures, seed=0)


def _changes(
    ram: np.ndarray, objects: list[GameObject], rng: np.random.Generator
) -> dict[str, tuple[np.ndarray, list[GameObject]]]:
    """Two edits of the RAM, each with the objects that it touches."""
    lost = [item for item in objects if rng.random() < 0.25]
    changes = {"thinned": (without(ram, [lost])[0], lost)}
    if ghosts := [item for item in objects if item.slot < PACMAN_SLOT]:
        ghost, moved = ghosts[rng.integers(len(ghosts))], ram.copy()
        rows, columns = np.nonzero(atlas().corridor[ram[MAZE]])
        node = rng.integers(len(rows))
        moved[[SPRITE_X.start + ghost.slot, SPRITE_Y.start + ghost.slot]] = (
            2 * columns[node] + 8,
            3 * rows[node] + 2,
        )
        changes["moved"] = moved, [ghost]
    return changes


@recorded_as("pacman_consequences")
def consequences(lab: Lab) -> Result:
    """Does she go on to eat what a sentence named, or to gain distance from its ghost?

    The controls are as many objects of the same kind: the nearest on the screen, and random ones.
    """
    agent, rams, rng = load_agent(), recorded_rams(), np.random.default_rng(0)
    scene_at = cache(lambda step: read_scene(rams[min(step, len(rams) - 1)]))
    happened = defaultdict(list)
    for step in spread(rams, lab.scaled(1500, least=20), junctions=True).tolist():
        for name, group in _promises(agent, rams[step]):
            alike = [item for item in scene_at(step).within(np.inf) if item.kind == group[0].kind]
            chance = [alike[index] for index in rng.permutation(len(alike))]
            for which, objects in (("named", group), ("nearest", alike), ("random", chance)):
                chosen = objects[: len(group)]
                if group[0].kind == GHOST:
                    later = min(step + STEPS_TO_ESCAPE, len(rams) - 1)
                    happened[name, "escapes", which].append(escapes(rams[step], rams[later], chosen))
                else:
                    happened[name, "eats", which].append(eats(scene_at, step, chosen))
    figures: dict[str, float] = {}
    for name in EXPLAINERS:
        for outcome in ("eats", "escapes"):
            for which in ("named", "nearest", "random"):
                figures |= share(f"pacman.{outcome}.{name}.{which}", happened[name, outcome, which])
    return Result(
        figures, seed=0, settings={"steps_to_eat": STEPS_TO_EAT, "steps_to_escape": STEPS_TO_ESCAPE}
    )


def _promises(agent: Agent, ram: np.ndarray) -> Iterator[tuple[str, Group]]:
    """Each group that an explainer says she is going for, or getting away from."""
    if ruled := explain_by_rules(agent, ram):
        for item, direction in zip(ruled.objects, directions_of(read_scene(ram), ruled.objects), strict=True):
            if mention_of(item.kind, direction, ruled.action).role in CLASS_ONE:
                yield "rules", (item,)
    if verified := describe(agent, ram):
        yield from (("verified", reason.subject) for reason in verified.reasons if reason.link != BECAUSE_OF)


def eats(scene_at: Callable[[int], Scene], step: int, group: Sequence[GameObject]) -> bool:
    """Whether one of the group soon vanishes within her reach; fruit can also vanish into a tunnel."""
    slots = {item.slot for item in group}
    for now in range(step, step + STEPS_TO_EAT):
        before, after = scene_at(now), scene_at(now + 1)
        vanished = slots - {item.slot for item in after.objects}
        if vanished and before.playing and any(item.slot in vanished for item in before.within(16)):
            return True
    return False


def escapes(ram: np.ndarray, later: np.ndarray, ghosts: Sequence[GameObject]) -> bool:
    """Whether the nearest of some ghosts is further off, by the maze, in a later frame."""
    slots = {ghost.slot for ghost in ghosts}
    after = [item for item in read_scene(later).objects if item.slot in slots]
    return bool(maze_distances(later, after).min(initial=255) > maze_distances(ram, ghosts).min())


@recorded_as("pacman_other_agents")
def other_agents(lab: Lab) -> Result:
    """At the same junctions, what is said of the agent in other units, the other, and random weights."""
    strong, rams = load_agent(), recorded_rams()
    frames = rams[spread(rams, lab.scaled(600, least=20), junctions=True)]
    untrained = [untrained_agent("distances", seed) for seed in range(5)]
    others: dict[str, list[Any]] = {
        "itself": [strong],
        "rescaled": [lambda rams: strong.q_values(rams) / 1000],
        "channels": [load_agent("channels")],
        "untrained": untrained,
    }
    figures: dict[str, float] = {}
    for name, explain in EXPLAINERS.items():
        ours = [explain(strong, ram) for ram in frames]
        for other, agents in others.items():
            theirs = [explain(agents[index % len(agents)], ram) for index, ram in enumerate(frames)]
            confident = [bool(said and said.objects and not getattr(said, "close", False)) for said in theirs]
            same = [bool(b and a.text == b.text) for a, b in zip(ours, theirs, strict=True) if a]
            figures |= share(f"pacman.confident.{name}.{other}", confident)
            figures |= share(f"pacman.same_sentence.{name}.{other}", same)
    return Result(figures, seed=list(range(len(untrained))))
