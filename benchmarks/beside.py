"""Run today's benchmarks on the product of an earlier commit and on this one, in turns."""

import compileall
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from collections.abc import Sequence
from pathlib import Path

from msgspec import json

from benchmarks.harness import RATE, ROOT, ROUND_VARIABLE, Figure, Setup, summary

_ROUNDS = 5


def compare_with(commit: str, names: Sequence[str], setup: Setup) -> None:
    pythons = {commit: _install(commit), "now": Path(sys.executable)}
    for name in names:
        print(f"{name}, beside {commit}", flush=True)
        rounds: dict[str, list[list[Figure | str]]] = {side: [] for side in pythons}
        try:
            for number in range(setup.size(_ROUNDS, 1)):
                for side in list(pythons)[:: -1 if number % 2 else 1]:
                    rounds[side].append(_round(pythons[side], name, setup))
        except subprocess.CalledProcessError as error:
            if side != commit:
                raise SystemExit(error.stderr) from None
            print(f"It cannot run on {commit}:", *error.stderr.splitlines()[-1:])
            continue
        for place, line in enumerate(rounds["now"][0]):
            if isinstance(line, str):
                print(line)
            else:
                before, now = (_values(rounds[side], place) for side in pythons)
                _print(line, commit, before, now)


def _install(commit: str) -> Path:
    """An interpreter that has the commit's packages, and this environment's dependencies."""
    full = _git("rev-parse", "--verify", f"{commit}^{{commit}}").decode().strip()
    folder = ROOT / ".peers" / full[:12]
    source = folder / "source"
    paths = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}), "product.pth")
    if not paths.exists():
        shutil.rmtree(folder, ignore_errors=True)
        venv.create(folder, symlinks=True)
        source.mkdir()
        project = tomllib.loads(_git("show", f"{full}:pyproject.toml").decode())
        packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
        # Only the product, since the linter refuses to run beside a second configuration.
        parents = [str(Path(one).parent) for one in packages]
        archive = _git("archive", full, *parents)
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        for package in packages:
            compileall.compile_dir(source / package, quiet=2)
        # Python reads no `.pth` file in a folder that one names, so today's product stays out.
        folders = [*(source / one for one in parents), sysconfig.get_path("purelib")]
        paths.write_text("".join(f"{one}\n" for one in folders))
    return folder / "bin" / "python"


def _git(*arguments: str) -> bytes:
    done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, check=False)
    if done.returncode:
        raise SystemExit(f"git {' '.join(arguments)}: {done.stderr.decode().strip()}")
    return done.stdout


def _round(python: Path, name: str, setup: Setup) -> list[Figure | str]:
    """The figures, and the headings between them."""
    printed = subprocess.run(
        [python, "-m", "benchmarks", name, *["--tiny"] * setup.tiny],
        cwd=ROOT,
        env=os.environ | {ROUND_VARIABLE: "1"},
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    return [
        json.decode(line, type=Figure) if line.startswith("{") else line
        for line in printed.splitlines()
    ]


def _values(rounds: list[list[Figure | str]], place: int) -> list[float]:
    return [line.value for lines in rounds if isinstance(line := lines[place], Figure)]


def _print(figure: Figure, commit: str, before: list[float], now: list[float]) -> None:
    pairs = list(zip(before, now, strict=True))
    line = f"  {'now':<12} {summary(now, figure.unit):<44}"
    if min(before) > 0:
        line += f" ratio {summary([new / old for old, new in pairs], '×')}"
    # Chance alone makes one figure in 32 worse in all of five rounds.
    if len(pairs) > 1 and all(
        new < old if figure.unit == RATE else new > old for old, new in pairs
    ):
        line += "  WORSE in every round"
    print(f"{figure.label}\n  {commit:<12} {summary(before, figure.unit)}\n{line.rstrip()}")
