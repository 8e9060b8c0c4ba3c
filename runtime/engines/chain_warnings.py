"""The warnings that only the sampler can give, each with what to try."""

from collections.abc import Iterator

from foppl.runtime.mcmc.chain import Method
from foppl.runtime.posterior.warnings import percent


def trajectory_warnings(
    divergences: int, cut_short: int, trajectories: int, method: Method
) -> Iterator[str]:
    if divergences:
        if method.step:
            hint = "Try leaving --step-size at its default"
        elif (method.target_accept or 0.0) < 0.99:
            hint = "Try --target-accept 0.99, and failing that --engine gibbs"
        else:
            hint = "Try --engine gibbs, or priors that keep the scales away from zero"
        yield (
            f"{divergences:,} of {trajectories:,} trajectories diverged, so the draws may miss part"
            f" of the posterior. {hint}"
        )
    if cut_short > trajectories / 10:
        hint = "Try a larger --max-depth, or more --warmup"
        if method.step:
            hint = "Try leaving --step-size at its default, or a larger --max-depth"
        yield (
            f"{percent(cut_short / trajectories)} of the trajectories were cut short at the"
            f" greatest depth. {hint}"
        )


def many_modes_warning(found: int) -> str:
    return (
        f"the posterior has too many separated modes to find them all. The draws cover at most"
        f" {found}, so trust only the quantities that are the same in every mode. Priors that tell"
        " the modes apart, or fewer latents, may help"
    )
