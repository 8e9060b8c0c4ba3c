"""Fuzz one target: python fuzz/run.py TARGET [libFuzzer options, such as -max_total_time=120].

Anything but a result or a FopplError stops the run. Its input is left in build/fuzz/TARGET/,
and is run again by giving that file in place of the options.
"""

import random
import re
import sys
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import atheris

# Native routines are compiled from their bytecode, so the runtime stays as it is.
with atheris.instrument_imports(include=["foppl"], exclude=["foppl.runtime"]):
    from targets import TARGETS

from foppl.grammar import limits
from foppl.grammar.errors import FopplError

SIZES = ("VERTICES", "ELEMENTS", "FORMS", "OPERATIONS", "CHAINS")
PART = re.compile(rb'\([^()]*\)|\[[^][]*\]|"[^"\n]*"')
WORD = re.compile(rb'[^][(){}\s,;="]+')
ODDITIES = rb"""0 -1 0.5 1e308 -1e999 1e-320 99999999999999999999 ##Inf ##-Inf ##NaN NaN Infinity
nil null true "" "\ud800" :k [] [[]] [nil] [[1,2],[3]] {} (sample(flip,0.5)) (normal,0,1)""".split()


def mutate(content: bytes, most: int, seed: int, pieces: list[bytes]) -> bytes:
    """Mostly swaps a word or a bracket for another, since few changes of bytes still parse."""
    rng = random.Random(seed)
    places = list(rng.choice([PART, WORD]).finditer(content))
    if not places or rng.random() < 0.3:
        return atheris.Mutate(content, most)
    place = rng.choice(places)
    piece = rng.choice(rng.choice([ODDITIES, pieces, [other[0] for other in places]]))
    return (content[: place.start()] + piece + content[place.end() :])[:most]


def main(name: str, *options: str) -> None:
    target, seeds = TARGETS[name]
    for size in SIZES:  # or most of the time would go to a few large, legal programs
        setattr(limits, size, getattr(limits, size)._replace(maximum=20_000))
    warnings.simplefilter("error", RuntimeWarning)
    home = Path(__file__).parents[1] / "build" / "fuzz" / name
    (corpus := home / "corpus").mkdir(parents=True, exist_ok=True)
    pieces = set()
    for number, seed in enumerate(map(str.encode, seeds())):
        (corpus / f"seed{number}").write_bytes(seed)
        pieces.update(PART.findall(seed), WORD.findall(seed))

    def attempt(content: bytes) -> None:
        with suppress(FopplError):
            target(content)

    defaults = [f"-artifact_prefix={home}/", "-max_len=2000", "-timeout=20"]
    replays = any(not option.startswith("-") for option in options)
    arguments = [sys.argv[0], *defaults, *options, *([] if replays else [str(corpus)])]
    atheris.Setup(arguments, attempt, custom_mutator=partial(mutate, pieces=sorted(pieces)))
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
