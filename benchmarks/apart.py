"""Calling a function in a fresh process: to see its peak memory, or to use the peers' environment."""

import json
import subprocess
import sys
import sysconfig
import venv
from contextlib import redirect_stdout
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

PEERS = Path(__file__).parents[1] / "_build" / "peers"
REQUIREMENTS = Path(__file__).parent / "peers" / "requirements.txt"
TORCHRAY = "torchray==1.0.0.2"  # its `rise` needs none of the vision packages that it asks for


def call_apart(function: str, *arguments: Any) -> tuple[Any, dict[str, float]]:
    """What "module:function" returns, and what its process cost. Arguments and answer pass as JSON."""
    from xgail_lib.course.studies.taxi.scale import cost_of  # the child must not be charged for this import

    python = peers_python() if function.startswith("benchmarks.peers.") else sys.executable
    cost, printed = cost_of(python, "-m", __name__, function, json.dumps(arguments))
    return json.loads(printed), cost


def peers_python() -> Path:
    """Make the peers' environment if need be. It borrows our packages, so both sides run the same torch."""
    paths = sysconfig.get_paths("venv", {"base": PEERS, "platbase": PEERS})
    python, ready = Path(paths["scripts"]) / "python", PEERS / "ready"
    wanted = f"{REQUIREMENTS.read_text()}{TORCHRAY}\n"
    if not ready.exists() or ready.read_text() != wanted:
        venv.create(PEERS, symlinks=True, with_pip=True)
        (Path(paths["purelib"]) / "borrowed.pth").write_text(f"{sysconfig.get_path('purelib')}\n")
        install = [str(python), "-m", "pip", "install", "--quiet", "--no-warn-conflicts"]
        subprocess.run([*install, f"torch=={version('torch')}", "-r", str(REQUIREMENTS)], check=True)
        subprocess.run([*install, "--no-deps", TORCHRAY], check=True)
        ready.write_text(wanted)
    return python


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        answer = resolve_name(sys.argv[1])(*json.loads(sys.argv[2]))
    print(json.dumps(answer))
