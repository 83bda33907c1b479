"""Wrote the other files here, with release 0.1.0 (commit f717242). They are never to be written again.

    git worktree add ../release f717242
    PYTHONPATH=../release python tests/released/write_with_release.py

`stored.tar.xz` holds one small file of each kind that a user could store, all from simulated data, and
`answers.json` what the release read from them. `names.json` and `programs/` are what its manual showed.
"""

import inspect
import json
import re
import tarfile
import tempfile
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import typer

import xgail_lib
from xgail_lib import cli, pacman, pipeline, taxi
from xgail_lib.pacman import dqn, emulator, learned, survey
from xgail_lib.taxi import training
from xgail_lib.viz import questionnaire

HERE, RELEASE = Path(__file__).parent, Path(xgail_lib.__file__).parents[1]
SECONDS_BEFORE_THE_KILL = 1e6  # only a run that resumes can report so long a time
SMALL = (4, 4, 4, 16, 8)
RECIPES = {
    "default": taxi.Recipe(widths=SMALL, steps=200, batch=32),
    "rollouts": taxi.Recipe(states="rollouts", widths=SMALL, steps=200, batch=32, seed=1),
    "blind": taxi.Recipe("cloning", widths=SMALL, reads_context=False, steps=200, batch=32, seed=2),
    "paper": taxi.Recipe("cloning", nets="paper", steps=100, batch=32),  # its reward net would take 5 MB
}
MODULES = ("explain", "taxi", "pacman", "pacman.learned", "viz.explorers", "exercises")
NAMED_IN_PROSE = {
    "errors": ["InputError"],
    "pipeline": ["report", "run"],
    "pacman.survey": ["analyse_answers"],
    "viz.questionnaire": ["make_cases", "write_questionnaire"],
}


def killed(module, saves, train):
    """Run `train` until it has saved so many checkpoints, and return its log at that moment."""
    save, logs = module.save_checkpoint, []

    def save_and_count(path, run, parts, log, **arrays):
        logs.append(log)
        save(path, run, parts, log | {"seconds": SECONDS_BEFORE_THE_KILL}, **arrays)
        if len(logs) == saves:
            raise KeyboardInterrupt

    with patch.object(module, "save_checkpoint", save_and_count), suppress(KeyboardInterrupt):
        train()
    return logs[-1]


def write_taxis(stored, scratch):
    simulated, folder = taxi.SimulatedCity(seed=3, taxis=4, days=5), stored / "city"
    settings = taxi.Settings(places=simulated.places)
    prepared = taxi.prepare_into(simulated.write(scratch / "traces"), folder, settings)
    city, observe = prepared.city, taxi.Observer(prepared.city)
    times = [("08:05", "monday"), ("18:50", "friday"), ("23:59", "sunday")]
    points = [(place.lat, place.lon, *time) for place, time in zip(city.places[::4], times, strict=True)]
    seen = observe([city.state(*point) for point in points])
    strategies = {}
    for name, recipe in RECIPES.items():
        strategy = taxi.train(city, recipe, progress=False)
        strategy.save(folder, name)
        strategies[name] = {
            "recipe": asdict(recipe),
            "log": strategy.log,
            "policy": strategy.policy(seen).tolist(),
            "reward": strategy.reward and strategy.reward(seen).tolist(),
        }
    for name in ("default", "rollouts"):
        checkpoint = stored / f"taxi-checkpoint-{name}.safetensors"
        killed(training, 19, partial(taxi.train, city, RECIPES[name], checkpoint=checkpoint, progress=False))
    pipeline.report(folder, progress=False)
    totals = {name: getattr(city, name).sum().item() for name in ("reachable", "streets", "hours", "lengths")}
    return {
        "summary": city.summary,
        "notes": prepared.notes,
        "bounds": city.grid.bounds,
        "places": city.places,
        "actions": {
            name: getattr(city, name).counts.sum(0).tolist() for name in ("train", "validation", "test")
        },
        "totals": totals,
        "traffic": city.traffic.sum((1, 2, 3, 4)).tolist(),
        "points": points,
        "strategies": strategies,
    }


def write_pacman(stored):
    (episode,), _ = pacman.play(pacman.load_agent(), [5], most_steps=130)
    emulator.save_episodes(stored / "replays.npz", {"test": [episode]})
    rams = episode.rams()

    recipe = pacman.Recipe("distances", 400, games=2, batch=8, rounds_per_target=1, rounds_per_checkpoint=190)
    checkpoint = stored / "agent-checkpoint.safetensors"
    killed(dqn, 1, partial(pacman.train_agent, recipe, checkpoint, progress=False))
    agents = {design: pacman.Agent(design) for design in ("distances", "channels")}
    dqn.restore_checkpoint(
        checkpoint, dqn.storage.fingerprint({}, asdict(recipe)), {"agent": agents["distances"]}
    )
    for weights in agents["channels"].parameters():
        weights.data = (32 * weights.data).round() / 16  # so that the file packs small
    for design, agent in agents.items():
        agent.save(stored / f"agent-{design}.safetensors")

    pairs = learned.sample_pairs(agents["distances"], episode, 4)
    schedule, explainers = learned.Schedule(100, learning_rate=0.02), {}
    builds = {
        "centred": partial(learned.CentredExplainer, 8, 0.0),
        "paper": partial(learned.PaperExplainer, "CNN+ATTEN+GRU", 3, 0.0, 50),
    }
    for name, build in builds.items():
        model, log = learned.train_explainer(build, pairs, pairs, schedule, progress=False)
        learned.training.save_explainer(stored / f"explainer-{name}.safetensors", model)
        explainers[name] = {"sentences": learned.speak(model, pairs), "validation": log["validation"]}
    checkpoint = stored / "explainer-checkpoint.safetensors"
    train = partial(
        learned.train_explainer, builds["centred"], pairs, pairs, schedule, checkpoint, progress=False
    )
    killed(learned.training, 98, train)
    return {
        "replay": {"seed": episode.seed, "steps": len(rams), "last_ram": rams[-1].tobytes().hex()},
        "q_values": {
            design: np.nan_to_num(agent.q_values(rams[70::20]), neginf=-1e9).tolist()
            for design, agent in agents.items()
        },
        "recipe": asdict(recipe),
        "schedule": asdict(schedule),
        "steps_of_pairs": pairs.moments[:, 1].tolist(),
        "explainers": explainers,
    }


def write_survey(stored):
    """A page without pictures, and three simulated people's answers."""
    cases = [questionnaire.Case(f"case {number}", "", "", "", "") for number in range(20)]
    questionnaire.write_questionnaire(stored / "study.html", cases)
    (stored / "answers").mkdir()
    for person in range(3):
        ratings = np.random.default_rng(person).integers(1, 8, (2, 10))
        rows = [
            f"s{person},p{person},rules,{survey.TASKS[task]},{trial + 1},case {10 * task + trial},{rating}\n"
            for (task, trial), rating in np.ndenumerate(ratings)
        ]
        header = "session,participant,arm,task,trial,case,rating\n"
        (stored / "answers" / f"answers-s{person}.csv").write_text("".join([header, *rows]))
    return asdict(survey.analyse_answers(stored / "answers")["rules"])


def shown_names():
    """Each name in the manual, with a function's parameters or a class's members."""
    public = {module: import_module(f"xgail_lib.{module}").__all__ for module in MODULES} | NAMED_IN_PROSE
    names = {}
    for module, members in public.items():
        for member in members:
            value, shown = getattr(import_module(f"xgail_lib.{module}"), member), []
            if inspect.isfunction(value):
                shown = list(inspect.signature(value).parameters)
            elif inspect.isclass(value):
                described = [
                    name
                    for name, part in vars(value).items()
                    if (inspect.isfunction(part) or isinstance(part, property)) and part.__doc__
                ]
                shown = [*getattr(value, "__dataclass_fields__", ()), *described]
            names[f"xgail_lib.{module}:{member}"] = [name for name in shown if name[0] != "_"]
    commands = typer.main.get_command(cli.app).commands
    options = {
        name: [flag for option in command.params for flag in option.opts if flag.startswith("--")]
        for name, command in commands.items()
    }
    return {"library": names, "commands": options}


def write_json(path, groups):
    """One line for each entry of each group."""
    blocks = [
        f'"{group}": {{\n'
        + ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in entries.items())
        + "\n}"
        for group, entries in groups.items()
    ]
    path.write_text("{\n" + ",\n".join(blocks) + "\n}\n")


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as name:
        stored = Path(name) / "stored"
        answers = {"taxi": write_taxis(stored, Path(name)), "pacman": write_pacman(stored)}
        write_json(HERE / "answers.json", answers | {"survey": write_survey(stored)})
        with tarfile.open(HERE / "stored.tar.xz", "w:xz") as archive:
            archive.add(stored, ".", filter=without_owner)
    write_json(HERE / "names.json", shown_names())
    (HERE / "programs").mkdir(exist_ok=True)
    for page in [RELEASE / "README.md", *RELEASE.glob("book/*.md")]:
        for number, program in enumerate(re.findall(r"(?s)```python\n(.*?)```", page.read_text()), 1):
            (HERE / "programs" / f"{page.stem.lower()}_{number}.txt").write_text(program)
