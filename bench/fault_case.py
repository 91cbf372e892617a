"""What the trial of planted faults knows of each kind of case."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Reported:
    """What was planted, in words, and what rackgauge said of it."""

    planted: str
    status: int
    outcome: str | None
    codes: tuple[str, ...]  # Of the errors and warnings.
    wrong: str = ""  # A figure or a blame that contradicts what was planted.

    @staticmethod
    def of(planted: str, status: int, result: Path, wrong: str = "") -> "Reported":
        document = json.loads(result.read_text())
        codes = sorted({finding["code"] for finding in document["findings"] if finding["severity"] != "note"})
        return Reported(planted, status, document["outcome"], tuple(codes), wrong)


@dataclass(frozen=True)
class Case:
    """`run` draws the fault's time and strength from the generator, and keeps its files in the folder."""

    name: str
    broken: bool  # A broken case must not pass, and a sound one must not fail.
    run: Callable[[random.Random, Path], Reported]
    weight: int = 1  # How many times it runs in each round.
