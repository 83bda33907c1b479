"""Are the taxi sentences true? Against the planted rule in simulated cities, and in San Francisco."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from xgail_lib.course.records import Lab, Result, recorded_as, with_interval, with_intervals
from xgail_lib.course.studies.taxi.runs import trained
from xgail_lib.explain import Region
from xgail_lib.explain.models import Model
from xgail_lib.support.intervals import clustered_mean
from xgail_lib.taxi.explaining.interventions import pulls
from xgail_lib.taxi.explaining.sentences import LEAST_EFFECT, Sentence, describe
from xgail_lib.taxi.learning.decisions import decisions_of
from xgail_lib.taxi.learning.observations import REACH, Observer
from xgail_lib.taxi.learning.recipes import Recipe
from xgail_lib.taxi.learning.strategy import Strategy, load_strategy
from xgail_lib.taxi.world.channels import TRAFFIC
from xgail_lib.taxi.world.city import City, load_city
from xgail_lib.taxi.world.grid import DIRECTIONS, SLOT_SECONDS, STEPS
from xgail_lib.taxi.world.simulate import SimulatedCity

FIRST_SEED = 7000  # the sentences were designed on cities from seed 100, which no figure reports
# Each is planted in two cities. All have the simulator's feedback, hidden field, habit and momentum.
LIKES = ((0.8, 0, -0.8, 0), (0.8, 0, 0, -0.8), (0, 0, -0.8, -0.8))
INDIFFERENT = (0, 0, 0, 0)
NOTICEABLE = 0.01  # share of the true chance

Move = tuple[int, int]  # a state and a direction


def held_out_moves(city: City, count: int, seed: int = 0) -> list[Move]:
    """Moves that drivers made on test days, likely or not."""
    states, counts = decisions_of(city, "test")
    moves = counts[:, :DIRECTIONS].ravel()
    drawn = np.random.default_rng(seed).choice(len(moves), count, p=moves / moves.sum())
    return [(int(states[index // DIRECTIONS]), int(index % DIRECTIONS)) for index in drawn]


def agrees_with_rule(
    world: SimulatedCity, city: City, move: Move, region: Region, strict: bool = False
) -> bool:
    """Does the clause's intervention, made on the planted field, lower the true chance of the move?

    The field moves one standard deviation the way that the intervention moved the map; or, if `strict`,
    to its own daily mean, which also asks whether the field is unusual where the measured map is.
    A clause fails if its channel is one that drivers ignore, or if its region is one they do not look at.
    """
    (state, direction), space = move, city.space
    minute, cell = round((space.slot(state) + 0.4) * SLOT_SECONDS / 60), space.cell(state)
    heading = space.heading(state) if space.heading(state) in range(DIRECTIONS) else None
    corner = np.array(divmod(cell, city.grid.columns)) - REACH
    inside = (region.channel - 1, *(np.argwhere(region.cells) + corner).T)
    fields = world.fields(minute)
    change = np.zeros_like(fields)
    if strict:
        usual = np.mean([world.fields(60 * hour) for hour in range(24)], 0)
        change[inside] = usual[inside] - fields[inside]
    else:
        change[inside] = -1 if region.high else 1
    before, after = (world.rule(minute, amount, heading)[cell, direction] for amount in (0.0, change))
    return bool(after < (1 - NOTICEABLE) * before)


def policys_own_tastes(policy: Model, observe: Observer) -> dict[str, int]:
    """What a speaker would assume who asked the net, and not the drivers' choices."""
    pull = pulls(policy, observe, observe.city.sample_states(16)).mean(0)
    return dict(zip(TRAFFIC, np.sign(pull).astype(int).tolist(), strict=True))


def speakers(lab: Lab, city: City, moves: list[Move]) -> Iterator[tuple[str, list[Sentence]]]:
    """Our sentences; those that trust the policy; and those of a net that has learned nothing."""
    observe, policy = Observer(city, lab.device), trained(lab, city, Recipe()).policy
    untrained = Strategy.untrained(Recipe(), city).policy.to(observe.device)
    for name, model, tastes in (
        ("ours", policy, None),
        ("policy_alone", policy, policys_own_tastes(policy, observe)),
        ("untrained", untrained, None),
    ):
        yield name, [describe(model, observe, *move, tastes=tastes) for move in moves]


def guessed_region(rng: np.random.Generator, move: Move) -> Region:
    """A reason from one who knows nothing: any map, high or low, in the cell that the taxi drove to."""
    cells = np.zeros((2 * REACH + 1,) * 2, bool)
    cells[tuple(REACH + STEPS[move[1]])] = True
    return Region(int(rng.integers(len(TRAFFIC))) + 1, cells, bool(rng.integers(2)), cells * 1.0, 0.0)


@recorded_as("taxi_planted_sentences")
def planted_sentences(lab: Lab, first_seed: int = FIRST_SEED) -> Result:
    """Sentences for drivers' moves in simulated cities whose maps record those moves."""
    found: dict[str, list[float]] = defaultdict(list)
    judged: dict[str, list[tuple[int, bool]]] = defaultdict(list)
    count, kinds = lab.scaled(60, least=3), LIKES[: lab.scaled(len(LIKES))]
    planted = [*kinds, *kinds, *[INDIFFERENT] * lab.scaled(6, least=2)]
    for seed, likes in enumerate(planted, first_seed):
        world = SimulatedCity(seed, taxis=lab.scaled(300, least=10), likes=likes)
        city, rng = world.prepare(), np.random.default_rng(seed)
        moves = held_out_moves(city, count, seed)
        for name, said in speakers(lab, city, moves):
            score = "indifferent" if likes == INDIFFERENT else "coverage"
            found[f"{name}.{score}"].append(float(np.mean([bool(told.clauses) for told in said])))
            for move, told in zip(moves, said if likes != INDIFFERENT else (), strict=False):
                for clause, strict in product(told.clauses, (False, True)):
                    right = agrees_with_rule(world, city, move, clause.subject, strict)
                    judged[f"{name}.{'strict_' * strict}precision"].append((seed, right))
        for move in moves if likes != INDIFFERENT else ():
            judged["guess.precision"].append(
                (seed, agrees_with_rule(world, city, move, guessed_region(rng, move)))
            )

    figures = with_intervals("taxi.sentences", found)
    for name in (
        "guess.precision",
        *map(".".join, product(("ours", "policy_alone"), ("precision", "strict_precision"))),
    ):
        figures |= _share_over_cities(f"taxi.sentences.{name}", judged[name])
    figures |= _share_over_cities("taxi.sentence_precision", judged["ours.precision"])
    figures |= with_interval("taxi.sentence_coverage", found["ours.coverage"])
    figures["taxi.sentences.clauses"] = len(judged["ours.precision"])
    settings = {"moves": count, "likes": planted, "least_effect": LEAST_EFFECT}
    return Result(figures, [first_seed, first_seed + len(planted) - 1], settings, dict(found))


@recorded_as("taxi_real_sentences")
def real_sentences(lab: Lab) -> Result:
    """What is said of San Francisco's moves, by us and by a speaker who trusts the policy."""
    city = load_city()
    observe, policy = Observer(city, lab.device), load_strategy(city=city, device=lab.device).policy
    moves, named = held_out_moves(city, lab.scaled(300, least=10)), {}
    figures: dict[str, float] = {}
    for name, tastes in (("ours", None), ("policy_alone", policys_own_tastes(policy, observe))):
        said = [describe(policy, observe, *move, tastes=tastes) for move in moves]
        figures |= with_interval(f"taxi.real_sentences.{name}.coverage", [bool(s.clauses) for s in said])
        named[name] = Counter(TRAFFIC[clause.subject.channel - 1] for told in said for clause in told.clauses)
    shifts = [100 * abs(told.chance - told.usually) for told in said]
    figures |= with_interval("taxi.real_sentences.points_from_maps", shifts)
    compared = [(told.chance, *told.observed) for told in said if told.observed]
    details = {"named": {name: dict(counts) for name, counts in named.items()}, "compared": compared}
    return Result(figures, 0, {"moves": len(moves)}, details)


def _share_over_cities(name: str, judged: list[tuple[int, bool]]) -> dict[str, float]:
    """The share of all clauses that are right. Those of one city are alike, so the interval counts cities."""
    cities, right = np.array(judged, float).reshape(-1, 2).T
    mean, low, high = clustered_mean(right, np.ones(len(right)), cities)
    return {name: mean, f"{name}.low": max(low, 0.0), f"{name}.high": min(high, 1.0)}
