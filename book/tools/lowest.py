"""Make an environment with the lowest versions that `pyproject.toml` allows a user of the library.

python -m book.tools.lowest FOLDER
"""

import subprocess
import sysconfig
import tomllib
import venv
from pathlib import Path

from packaging.requirements import Requirement

from book.tools import chapters

EXTRAS = ("pacman", "notebooks", "cluster")  # the book's and the tests' own tools come from the lock


def lowest_pins(pyproject: Path) -> list[str]:
    """Each `name>=version` as `name==version`. Torch is left out, since it takes gigabytes."""
    project = tomllib.loads(pyproject.read_text(encoding="utf-8"))["project"]
    groups = [project["dependencies"], *(project["optional-dependencies"][extra] for extra in EXTRAS)]
    requirements = [Requirement(line) for group in groups for line in group]
    return [
        f"{requirement.name}=={bound.version}"
        for requirement in requirements
        for bound in requirement.specifier
        if bound.operator == ">=" and requirement.name != "torch"
    ]


def main(folder: Path) -> None:
    """Install the lowest versions in FOLDER, which borrows every other package from this environment."""
    venv.create(folder, symlinks=True)
    paths = sysconfig.get_paths("venv", {"base": str(folder), "platbase": str(folder)})
    (Path(paths["purelib"]) / "borrowed.pth").write_text(f"{sysconfig.get_path('purelib')}\n", "utf-8")
    pins = lowest_pins(chapters.ROOT / "pyproject.toml")
    print(*pins, flush=True)
    install = [f"{paths['scripts']}/python", "-m", "pip", "install", "--quiet", "--no-compile"]
    # Naming pandas makes pip choose the newest that suits this NumPy, as a user's pip would.
    subprocess.run([*install, "--editable", str(chapters.ROOT), "pandas", *pins], check=True)


if __name__ == "__main__":
    chapters.run(main)
