"""Time foppl against Stan, nutpie, NumPyro and JAGS on the eight classic models, on one core.

ESS a second counts warm-up and sampling but no compiling, and is the median over the seeds.
A whole process starts with a fresh interpreter. For foppl it ends with the summary that
`foppl infer` prints; for a peer, with the first draws of a model that it has never compiled.
Stan needs CMDSTAN to name its installation, unless cmdstanpy finds one itself.
"""

from argparse import Namespace
from dataclasses import replace
from typing import Literal

from classic.simulators import CLASSIC
from harness import race
from harness.jobs import Job
from harness.options import add_choice, add_data, add_race_options, script_parser
from harness.processes import PEERS, command_seconds, compile_samplers, installed, pin_to_one_core


def measure_all(job: Job, peers: list[str], options: Namespace) -> dict[str, race.Speed]:
    own = race.measure_foppl(job, options)
    speeds = {"foppl": own._replace(process_seconds=own.process_seconds and command_seconds(job))}
    for peer in peers:
        speeds[peer] = race.measure_peer(
            job, peer, options, peer != "jags" and not options.no_dense
        )
    return speeds


def main() -> None:
    parser = script_parser(__doc__)
    add_choice(parser, "--models", CLASSIC)
    add_choice(parser, "--peers", PEERS)
    add_data(parser)
    add_race_options(parser)
    options = parser.parse_args()

    compile_samplers()
    pin_to_one_core()
    peers = installed(options.peers, options.python)
    jobs = {
        name: race.foppl_job(CLASSIC[name], CLASSIC[name].data(options.data), options)
        for name in options.models
    }
    speeds = {name: measure_all(job, peers, options) for name, job in jobs.items()}
    race.print_ess_rates(speeds, peers, "Default settings")
    race.print_process_seconds(speeds, peers, "Default settings")

    def measure_again(engine: Literal["nuts", "gibbs"]) -> None:
        for name, job in jobs.items():
            speeds[name]["foppl"] = race.measure_foppl(replace(job, engine=engine), options)

    if by_gradients := [peer for peer in peers if peer != "jags"]:
        measure_again("nuts")
        race.print_ess_rates(speeds, by_gradients, "NUTS")
        race.print_gradient_costs(speeds, by_gradients, "NUTS")
    if "jags" in peers:
        measure_again("gibbs")
        race.print_ess_rates(speeds, ["jags"], "Gibbs")


if __name__ == "__main__":
    main()
