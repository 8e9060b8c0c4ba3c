"""What the engines share that work on a `LogDensity`."""

from collections.abc import Callable

import numpy as np

from foppl.compiler.analysis.barren import barren_latents
from foppl.compiler.analysis.model import Arrays, Model
from foppl.runtime.density.model_density import Given, ModelDensity
from foppl.runtime.density.starts import given_values
from foppl.runtime.engines.engine import Engine
from foppl.runtime.posterior.warnings import format_sites
from foppl.runtime.settings import Settings


def without_barren(model: Model, settings: Settings) -> Model:
    """The model without the latents that nothing observed depends on.

    One that the user starts somewhere stays, and so does one that is summed out by row.
    """
    kept = [*given_values(model, settings.init), *model.summed_arrays]
    kept += [vertex for array in model.summed_arrays for vertex in array.start]
    return model.without(barren_latents([*model.vertices, *model.arrays], kept))


class DensityEngine(Engine):
    arrays = Arrays.ALL

    def __init__(
        self, model: Model, settings: Settings, make: Callable[[Model, Given], ModelDensity]
    ) -> None:
        # An engine that is asked for by name, with nothing observed, is asked to sample the prior.
        if not model.barren and any(vertex.kind != "sample" for vertex in model.analysed):
            model = without_barren(model, settings)
        super().__init__(model, settings)
        self.density = density = make(model, given_values(model, settings.init))
        self.explores = not (settings.init or settings.step_size or settings.proposal_scale)
        self.explores &= settings.proposal != "prior" and settings.warmup != 0
        if self.explores and density.coordinates.continuous:
            density.compile_prior()
        self.kernel, self.layout = density.kernel, density.layout
        if model.collapsed:
            self.remarks.append(f"{format_sites(model.collapsed)} integrated out")
        if density.target.summed:
            self.remarks.append(f"{format_sites(density.target.summed)} summed out")
        if len(density.centred):
            self.remarks.append(f"{self.sites_at(density.centred)} partially non-centred")
        if model.barren:
            self.remarks.append(f"{format_sites(model.barren)} drawn after the fit")

    def sites_at(self, slots: np.ndarray) -> str:
        return format_sites(self.density.vertices_at(slots.tolist()))
