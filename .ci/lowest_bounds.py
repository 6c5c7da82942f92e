"""Print pip constraints that hold packages at their lower bounds in pyproject.toml.

python .ci/lowest_bounds.py [PACKAGE ...]

Without a package, every package that has a bound is held.
"""

import sys
import tomllib
from itertools import chain
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
chosen = sys.argv[1:]
for requirement in chain(project["dependencies"], *project["optional-dependencies"].values()):
    package, _, bound = requirement.partition(">=")
    if bound and (package in chosen or not chosen):
        print(f"{package}=={bound}")
