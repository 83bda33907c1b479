"""Are the taxi sentences true? Against the planted rule in simulated cities, and in San Francisco."""

from collections import Counter, defaultdict

import numpy as np
import torch

from xgail_lib.course.records import Lab, Result, recorded_as, with_interval, with_intervals
from xgail_lib.course.studies.taxi.runs import seeds, trained
from xgail_lib.explain.models import changeable, fill_values
from xgail_lib.explain.sentences import Clause
from xgail_lib.taxi.explaining.sentences import (
    LEAST_EFFECT,
    LEAST_PULL,
    Region,
    describe,
    implied_taste,
    levelled,
)
from xgail_lib.taxi.learning.evaluation import given_a_move
from xgail_lib.taxi.learning.observations import REACH, Observer
from xgail_lib.taxi.learning.recipes import Recipe
from xgail_lib.taxi.learning.strategy import Strategy, load_strategy
from xgail_lib.taxi.world.channels import TRAFFIC, TRAFFIC_CHANNELS
from xgail_lib.taxi.world.city import City, load_city
from xgail_lib.taxi.world.grid import DIRECTIONS, SLOT_SECONDS
from xgail_lib.taxi.world.simulate import SimulatedCity

# The thresholds were chosen on the simulated cities of seeds 100 and 101, which no figure reports.
TESTS = {"neither": (-np.inf, -1.0), "region": (LEAST_EFFECT, -1.0), "both": (LEAST_EFFECT, LEAST_PULL)}
NOTICEABLE = 0.01  # share of the true chance


def held_out_moves(city: City, count: int, seed: int = 0) -> list[tuple[int, int]]:
    """(state, direction) of moves that drivers made on test days, likely or not."""
    states, counts = city.test
    moves = counts[:, :DIRECTIONS].ravel()
    drawn = np.random.default_rng(seed).choice(len(moves), count, p=moves / moves.sum())
    return [(int(states[index // DIRECTIONS]), int(index % DIRECTIONS)) for index in drawn]


def agrees_with_rule(
    world: SimulatedCity, observe: Observer, state: int, direction: int, region: Region, level: bool = False
) -> bool:
    """Does the clause's intervention, made on the planted field, lower the true chance of the move?

    The field moves one standard deviation the way that the intervention moved the map; or, with `level`,
    to its own mean, which also asks whether the hidden field is high where the measured map is.
    A clause fails if its channel is one that drivers ignore, or if its region is one they do not look at.
    """
    slot, cell = observe.city.space.slot(state), observe.city.space.cell(state)
    minute = round((slot + 0.4) * SLOT_SECONDS / 60)
    corner = np.array(divmod(cell, observe.city.grid.columns))[:, None] - REACH
    inside, window = (tuple(np.argwhere(cells).T + corner) for cells in (region.cells, observe.valid(state)))
    fields = world.fields(minute)
    field, change = fields[region.channel - 1], np.zeros_like(fields)
    change[region.channel - 1][inside] = (
        field[window].mean() - field[inside] if level else -1 if region.high else 1
    )
    before, after = (world.rule(minute, amount)[cell, direction] for amount in (0.0, change))
    return bool(after < (1 - NOTICEABLE) * before)


@recorded_as("taxi_planted_sentences")
def planted_sentences(lab: Lab) -> Result:
    """Sentences for drivers' moves in simulated cities, learned from raw GPS, with and without tests."""
    found: dict[str, list] = defaultdict(list)
    examples, count = [], lab.scaled(150, least=3)
    for seed in seeds(lab):
        world = SimulatedCity(seed, taxis=lab.scaled(300, least=10))
        city = world.prepare()
        observe, recipe = Observer(city, lab.device), Recipe(steps=1500, seed=seed)
        policy = trained(lab, city, recipe).policy
        variants = {name: (policy, *least) for name, least in TESTS.items()}
        variants["untrained"] = (Strategy.untrained(recipe).policy, *TESTS["both"])
        for name, (model, effect, pull) in variants.items():
            said = [
                (state, describe(model, observe, state, way, least_effect=effect, least_pull=pull))
                for state, way in held_out_moves(city, count, seed)
            ]
            claims = [
                (state, told.direction, clause.subject) for state, told in said for clause in told.clauses
            ]
            found[f"{name}.coverage"].append(np.mean([bool(told.clauses) for _, told in said]))
            for score, level in (("precision", False), ("strict_precision", True)) * (name != "untrained"):
                right = sum(agrees_with_rule(world, observe, *claim, level) for claim in claims)
                found[f"{name}.{score}"].append(right / max(len(claims), 1))
            examples += [told.text for _, told in said[:1] if name == "both"]
    figures = with_intervals("taxi.sentences", found)
    for score in ("precision", "coverage"):
        figures |= with_interval(f"taxi.sentence_{score}", found[f"both.{score}"])
    settings = {"moves": count, "likes": world.likes, "least_effect": LEAST_EFFECT, "least_pull": LEAST_PULL}
    return Result(figures, seeds(lab), settings, {"examples": examples, **found})


@recorded_as("taxi_real_sentences")
def real_sentences(lab: Lab) -> Result:
    """What is said of San Francisco's moves, and whether a policy trained another way bears it out."""
    city = load_city()
    observe = Observer(city, lab.device)
    policy, other = (
        load_strategy(name=name, city=city, device=lab.device).policy for name in ("default", "cloning")
    )
    spoken, named, borne_out, tastes = [], [], [], Counter[str]()
    for state, way in held_out_moves(city, lab.scaled(300, least=20)):
        clauses: list[Clause[Region]] = describe(policy, observe, state, way).clauses
        spoken.append(bool(clauses))
        if clauses:
            seen = observe(state)
            level = fill_values(seen, "mean", changeable(seen.shape, TRAFFIC_CHANNELS, observe.valid(state)))
            changed = levelled(seen, level, [clause.subject for clause in clauses])
            before, *after = given_a_move(other(torch.cat([seen[None], changed])))[:, way].tolist()
            borne_out.append(np.mean(np.array(after) < (1 - NOTICEABLE) * before))
            named.append(any(clause.subject.where.startswith("round") for clause in clauses))
        for clause in clauses:
            tastes[f"{TRAFFIC[clause.subject.channel - 1]} {implied_taste(clause):+}"] += 1
    of_reasons = {"named": named, "borne_out": borne_out} if len(named) > 1 else {}  # a poor policy has none
    figures = with_intervals("taxi.real_sentences", {"coverage": spoken, **of_reasons})
    return Result(figures, 0, {"moves": len(spoken)}, {"tastes": dict(tastes)})
