"""Do sentences help? Audits of agents with planted flaws, by our sentences and by their rivals."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy.stats import binomtest

from xgail_lib.course.records import Lab, Result, recorded, recorded_as
from xgail_lib.course.studies.pacman.evidence import METHODS, Evidence, gather
from xgail_lib.pacman import FLAWS, Flawed, Recipe, audit, load_agent, train_agent
from xgail_lib.pacman.agent import untrained_agent
from xgail_lib.pacman.auditing import FAMILIES, GAMES, LIMITS, MOST_GAMES, STEPS, Symptom, alarms
from xgail_lib.support import storage

PRACTICE = Recipe("distances", steps=100_000)
# Each practice agent, by its seed, is audited sound and with one flaw of each family.
PRACTICE_FLAWS = {1: (FLAWS[0], FLAWS[4], *FLAWS[8:]), 2: (FLAWS[3], FLAWS[7], *FLAWS[8:])}
FIRST_TUNING_SEED, FIRST_SCORING_SEED = 20_000, 50_000
SOUND_AUDITS, FAINT, FAINT_FLAWS = 3, 0.5, (FLAWS[1], FLAWS[6], *FLAWS[8:])
SOUND, TRANSCRIPT_SEED = "sound", 29_997
_KIND = "record of an audit's evidence"


@recorded_as("pacman_audit_limits")
def audit_limits(lab: Lab) -> Result:
    """Choose each method's limits, and each rival's best variant, on two agents trained for the purpose."""
    cases: list[tuple[str, Evidence]] = []
    seconds = 0.0
    for seed, flaws in PRACTICE_FLAWS.items():
        recipe = replace(PRACTICE, seed=seed, steps=lab.scaled(PRACTICE.steps), games=lab.scaled(32, least=4))
        agent, log = train_agent(recipe, lab.scratch / f"practice_agent_{seed}.safetensors", progress=False)
        seconds += log["cpu_seconds"]
        for flaw in (SOUND, *flaws):
            player = agent if flaw == SOUND else Flawed(agent, flaw)
            first = FIRST_TUNING_SEED + GAMES * len(cases)
            evidence, took = _evidence(player, f"practice {seed} {flaw}", first, GAMES, lab)
            cases.append((flaw, evidence))
            seconds += took
    chosen = {method: {family: _tuned(cases, method, family) for family in LIMITS} for method in METHODS}
    figures = {f"pacman.audit.limit.{family}": limit for family, (_, limit) in chosen["verified"].items()}
    figures["pacman.audit.tuning_agents"] = len(cases)
    return Result(figures, list(PRACTICE_FLAWS), asdict(PRACTICE), chosen, seconds)


def _tuned(cases: list[tuple[str, Evidence]], method: str, family: str) -> tuple[int, float]:
    """The variant that parts agents with such a flaw from all others best, and a limit midway between."""
    options = []
    for variant in range(len(cases[0][1][method])):
        flawed, others = [], []
        for planted, evidence in cases:
            shares = {flaw: symptom.at_most for flaw, symptom in evidence[method][variant].items()}
            if FAMILIES.get(planted) == family:
                flawed.append(shares[planted])
            else:
                others += [share for flaw, share in shares.items() if FAMILIES[flaw] == family]
        caught = [share for share in flawed if share < min(others)]
        below = max(caught, default=0.9 * min(others))
        options.append((len(caught), min(others) - max(flawed), variant, round((below + min(others)) / 2, 3)))
    return max(options)[2:]


@recorded_as("pacman_planted_flaws")
def planted_flaws(lab: Lab) -> Result:
    """Audit agents and games that took no part in choosing the limits. A flaw must be named first."""
    chosen = recorded(audit_limits).details
    # Ours is scored with the limits that the library ships, since those are what a user gets.
    chosen["verified"] = {family: (0, limit) for family, limit in LIMITS.items()}
    rows: list[dict[str, Any]] = []
    seconds = 0.0
    for number, (group, name, flaw, agent) in enumerate(_suspects(lab)):
        evidence, took = _evidence(
            agent, f"{group} {name} {flaw}", FIRST_SCORING_SEED + MOST_GAMES * number, MOST_GAMES, lab
        )
        seconds += took
        verdicts = {method: _verdict(evidence[method], chosen[method]) for method in METHODS}
        shares = {
            key: round(found.seen / max(found.among, 1), 3) for key, found in evidence["verified"][0].items()
        }
        rows.append({"group": group, "agent": name, "flaw": flaw, "alarms": verdicts, "shares": shares})

    outcomes = defaultdict(list)
    for row in rows:
        for method, raised in row["alarms"].items():
            hit = bool(raised) if row["flaw"] == SOUND else raised[:1] == (row["flaw"],)
            outcomes[f"{row['group']}.{method}"].append(hit)
    figures: dict[str, float] = {"pacman.audit.games": GAMES, "pacman.audit.steps": STEPS}
    for key, hits in outcomes.items():
        figures |= _rate(f"pacman.audit.{key}", hits)
        figures[f"pacman.audit.{key.split('.')[0]}.audits"] = len(hits)
    figures |= _rate("pacman.flaws_found", outcomes["planted.verified"])
    figures["pacman.false_alarms"] = sum(outcomes["sound.verified"])
    return Result(figures, FIRST_SCORING_SEED, {"limits": chosen, "faint": FAINT}, {"audits": rows}, seconds)


@recorded_as("pacman_transcripts")
def transcripts(lab: Lab) -> Result:
    """All that three agents said in their games, for a reader to audit."""
    agent, seed = load_agent(), TRANSCRIPT_SEED
    players = {"sound": agent, "example": Flawed(agent, FLAWS[2]), "mystery": Flawed(agent, FLAWS[5])}
    said = {
        name: audit(player, lab.scaled(GAMES), seed=seed, steps=lab.scaled(STEPS, least=200)).sentences
        for name, player in players.items()
    }
    return Result(
        {f"pacman.transcript.{name}": len(lines) for name, lines in said.items()}, seed, details=said
    )


def _suspects(lab: Lab) -> Iterator[tuple[str, str, str, Any]]:
    """The group, name and flaw of each agent to audit, and the agent. Each audit gets games of its own."""
    flaws = FLAWS[: lab.scaled(len(FLAWS))]
    for name in ("distances", "channels"):
        agent = load_agent(name)
        yield from (("planted", name, flaw, Flawed(agent, flaw)) for flaw in flaws)
        yield from lab.scaled(SOUND_AUDITS) * [("sound", name, SOUND, agent)]
    yield from (("faint", "distances", flaw, Flawed(load_agent(), flaw, FAINT)) for flaw in FAINT_FLAWS)
    yield "untrained", "untrained", SOUND, untrained_agent("distances", seed=0)
    yield "sound", "pixels", SOUND, load_agent("pixels")


def _verdict(variants: list[dict[str, Symptom]], chosen: Mapping[str, Any]) -> tuple[str, ...]:
    found = {flaw: variants[chosen[family][0]][flaw] for flaw, family in FAMILIES.items()}
    return alarms(found, {family: limit for family, (_, limit) in chosen.items()})


def _rate(name: str, hits: list[bool]) -> dict[str, float]:
    low, high = binomtest(sum(hits), len(hits)).proportion_ci()
    return {name: float(np.mean(hits)), f"{name}.low": low, f"{name}.high": high}


def _evidence(agent: Any, name: str, first_seed: int, games: int, lab: Lab) -> tuple[Evidence, float]:
    """One audit's evidence and processor seconds. It is kept in the scratch folder, so that a run resumes."""
    seeds, steps = range(first_seed, first_seed + lab.scaled(games)), lab.scaled(STEPS, least=80)
    weights = {key: value.numpy() for key, value in getattr(agent, "agent", agent).state_dict().items()}
    run = storage.fingerprint(weights, {"name": name, "seeds": list(seeds), "steps": steps})
    path = lab.scratch / "audits" / f"{run[:16]}.npz"
    if not path.exists():
        started = time.process_time()
        evidence = gather(agent, seeds, steps)
        storage.save(path, _KIND, {}, {"evidence": evidence, "seconds": time.process_time() - started})
    _, stored = storage.load(path, _KIND)
    return {
        method: [{flaw: Symptom(*counts) for flaw, counts in found.items()} for found in variants]
        for method, variants in stored["evidence"].items()
    }, stored["seconds"]
