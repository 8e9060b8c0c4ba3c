"""Command-line options that several scripts take."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Iterable
from pathlib import Path

from harness.jobs import USUAL_LENGTH


def script_parser(description: str | None) -> ArgumentParser:
    return ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)


def add_choice(parser: ArgumentParser, option: str, names: Iterable[str]) -> None:
    names = list(names)
    help_text = f"some of {', '.join(names)} (all)"
    parser.add_argument(
        option, nargs="+", choices=names, default=names, metavar="NAME", help=help_text
    )


def add_seeds(parser: ArgumentParser, default: list[int]) -> None:
    help_text = f"a fit for each ({' '.join(map(str, default))})"
    parser.add_argument(
        "--seeds", nargs="+", type=int, default=default, metavar="N", help=help_text
    )


def add_largest(parser: ArgumentParser) -> None:
    def size(text: str) -> int:
        if int(text) < 1000:
            raise ArgumentTypeError("it must be at least 1000")
        return int(text)

    help_text = "a cap on rows, steps and particles, for a quick run (1000000)"
    parser.add_argument("--largest", type=size, default=10**6, metavar="N", help=help_text)


def add_peer_python(parser: ArgumentParser) -> None:
    help_text = "the Python that has the peers installed (this one)"
    parser.add_argument("--python", default=sys.executable, metavar="PATH", help=help_text)


def add_data(parser: ArgumentParser) -> None:
    def folder(text: str) -> Path:
        if not Path(text).is_dir():
            raise ArgumentTypeError(f"{text} is not a folder")
        return Path(text)

    help_text = "holds MODEL.json for each classic model (otherwise data are simulated)"
    parser.add_argument("--data", type=folder, metavar="FOLDER", help=help_text)


def add_lengths(parser: ArgumentParser) -> None:
    for option in ("--warmup", "--draws"):
        help_text = f"in each chain ({USUAL_LENGTH})"
        parser.add_argument(option, type=int, default=USUAL_LENGTH, metavar="N", help=help_text)


def add_race_options(parser: ArgumentParser) -> None:
    add_seeds(parser, [1, 2, 3, 4, 5])
    add_peer_python(parser)
    add_lengths(parser)
    help_text = "for all the seeds of one sampler on one model; unfinished seeds are dropped (600)"
    parser.add_argument("--limit", type=float, default=600, metavar="SECONDS", help=help_text)
    parser.add_argument("--no-dense", action="store_true", help="try no peer's dense metric")
