"""How long each command takes on a small model, which is mostly its start-up."""

import sys
from argparse import Namespace
from statistics import median

from classic.simulators import CLASSIC
from harness.processes import FOPPL, ProcessFailed, data_file, run, seconds_to_run
from harness.tables import Table


def start_up(options: Namespace) -> None:
    case = CLASSIC["schools"]
    table = Table("Whole commands on the eight schools", "command", "seconds")
    with data_file(case.data(options.data)) as data:
        model = [case.model, "--data", data]
        commands = {
            "python alone": [sys.executable, "-c", "pass"],
            "import foppl": [sys.executable, "-c", "import foppl"],
            "foppl --help": [*FOPPL, "--help"],
            "foppl desugar": [*FOPPL, "desugar", *model],
            "foppl compile": [*FOPPL, "compile", *model],
            "foppl render": [*FOPPL, "render", *model, "-o", data.with_name("graph.svg")],
            "foppl simulate": [*FOPPL, "simulate", *model],
            "foppl infer": [*FOPPL, "infer", *model],
        }
        for label, command in commands.items():
            try:
                run(command)  # fills the caches that only a first run pays for
            except ProcessFailed as failure:
                print(f"{label} failed: {failure}")
            else:
                table.row(label, median(seconds_to_run(command) for _ in options.seeds))
