"""Command-line options that several scripts take."""

import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Iterable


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


def add_peer_python(parser: ArgumentParser) -> None:
    help_text = "the Python that has the peers installed (this one)"
    parser.add_argument("--python", default=sys.executable, metavar="PATH", help=help_text)
