"""Gibbs sampling: one latent at a time, at the cost of its Markov blanket."""

import itertools

import numpy as np

from foppl.compiler.analysis.model import Arrays, Model
from foppl.compiler.analysis.vertices import is_continuous
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.graph.vertex import by_site
from foppl.compiler.ir.arrays import flattened
from foppl.compiler.ir.nodes import Scalar
from foppl.grammar.errors import OptionError
from foppl.runtime.density.model_density import as_written, for_gibbs
from foppl.runtime.driver import Driver
from foppl.runtime.engines.chains import ChainEngine
from foppl.runtime.jit.blankets import steps_after, steps_before
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.mcmc.chain import Chain, Tuning
from foppl.runtime.mcmc.composition import ACCEPTANCE, LOG_DENSITY
from foppl.runtime.mcmc.gaussian import Gaussian
from foppl.runtime.mcmc.prior_proposals import PriorSweep
from foppl.runtime.posterior.posterior import Fit
from foppl.runtime.settings import Settings


class Gibbs(ChainEngine):
    name = kind = "gibbs"
    tuning = ("init", "proposal", "proposal_scale")
    arrays = Arrays.EVIDENCE

    def __init__(self, model: Model, settings: Settings, is_auto: bool = False) -> None:
        model = model.without_latent_arrays()
        self.from_prior = settings.proposal == "prior"
        if self.from_prior and settings.proposal_scale:
            raise OptionError("`proposal_scale` does not apply to proposals from the prior")
        for vertex in model.solutions.detached if self.from_prior else ():
            reason = "a `dirac` ties it to its own parent"
            raise self.unsuited(vertex, reason, "gibbs with tuned moves")
        super().__init__(model, settings, as_written if self.from_prior else for_gibbs, is_auto)
        for vertex in self.density.target.latents if self.from_prior else ():
            vertex.check_drawable()

    def run(self, driver: Driver) -> Fit:
        if not self.from_prior:
            return super().run(driver)
        settings = self.settings
        self.layout.check_room(settings.chains * settings.chain_draws)
        chains = self._chains_from_prior(driver)
        driver.map(lambda chain: chain.advance(settings.max_warmup, 0), chains)
        fit, statistics = self.draw(driver, chains)
        fit.method = ["with proposals from the prior"]
        fit.sample_stats = {"lp": statistics[..., LOG_DENSITY]}
        fit.acceptance = float(statistics[..., ACCEPTANCE].mean())
        return fit

    def _chains_from_prior(self, driver: Driver) -> list[Chain]:
        """The book's Metropolis within Gibbs, with no exploration and no tuning."""
        target, plan, settings = self.density.target, self.kernel.plan, self.settings
        latents = sorted(target.latents, key=is_continuous)
        slots = [target.slots[vertex] for vertex in latents]
        grouped = by_site(vertex for vertex, _ in target.terms).values()
        numbers = dict(zip(itertools.chain(*grouped), plan.term_numbers, strict=True))
        children = steps_after(plan, slots, leaving_out=[numbers[v] for v in latents])
        proposals: list[Scalar] = []
        for vertex in target.latents:
            value = target.lowered.distributions[vertex].draw(Noise())
            proposals += flattened(value, vertex.value_shape)
        proposer = Kernel(target.inputs, outputs=proposals, functions=["entries"])
        outputs = proposer.plan.output_slots
        proposal_steps = steps_before(proposer.plan, [outputs[s] for s in slots])

        tasks = driver.tasks(settings.chains, settings.max_warmup + settings.chain_draws)
        chains = [Chain(task, self.density.state(task), np.empty(0, int)) for task in tasks]
        starts = self.density.starts(driver.own, len(chains))
        for chain, start in zip(chains, starts, strict=True):
            chain.native.prior_sweep = PriorSweep(
                latents=len(latents),
                first_slots=np.array([inputs.start for inputs in slots], np.int64),
                sizes=np.array(list(map(len, slots)), np.int64),
                children=children,
                proposer=proposer.workspace(chain.task.rng),
                proposal_steps=proposal_steps,
                proposal_slots=outputs,
                before=np.empty(target.size),
            )
            chain.point = start
            chain.tune([Tuning(Gaussian.standard(0), 1.0)])
        return chains
