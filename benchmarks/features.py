"""Time the features around a fit, small and large, from the command line and from Python.

reading    data in each form, and a graph's JSON
notations  one model by `foreach`, by broadcasting and in Python
predicting saved draws, log likelihoods and predictions
seeing     plots, the report, the comparison of engines and the prompt
"""

from harness.options import add_choice, add_data, add_largest, add_seeds, script_parser
from harness.processes import compile_samplers, in_fresh_process, pin_to_one_core
from workflow import notations, predicting, reading, seeing

PARTS = {
    "reading": reading.measure,
    "notations": notations.measure,
    "predicting": predicting.measure,
    "seeing": seeing.measure,
}


def main() -> None:
    parser = script_parser(__doc__)
    add_choice(parser, "--parts", PARTS)
    add_largest(parser)
    add_seeds(parser, [1, 2, 3])
    add_data(parser)
    options = parser.parse_args()
    compile_samplers()
    pin_to_one_core()
    for name in options.parts:
        in_fresh_process(PARTS[name], options)


if __name__ == "__main__":
    main()
