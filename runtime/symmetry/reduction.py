"""Exploration up to symmetry, so that warm-up spends nothing on the copies of a mode."""

from dataclasses import replace

import numpy as np

from foppl.runtime.density.model_density import ModelDensity
from foppl.runtime.driver import Driver
from foppl.runtime.exploration.maxima import MAX_MAXIMA, SHALLOW, MaximaSearch, coincide
from foppl.runtime.exploration.modes import Mode, negligible
from foppl.runtime.exploration.survey import Survey, search_of, survey_of
from foppl.runtime.symmetry.groups import Map
from foppl.runtime.symmetry.symmetry import Symmetry, dips, find_symmetry

RIVAL = 7.0  # nats below the greatest mass, within which a mode's number of copies matters
FEW_COPIES = 12


def explore_up_to_symmetry(density: ModelDensity, driver: Driver) -> tuple[Survey, Symmetry | None]:
    search = search_of(density, driver)
    modes = search.run()
    points, symmetry = np.array([mode.point for mode in modes]), None
    are_apart = modes[1:] and (dips(density, search.task, points[:1], points) > SHALLOW).any()
    # A search in which some starts failed may have missed every copy. Each choice of a model has
    # its own tuning, so those stay apart even if they are copies.
    if (are_apart or search.failed) and not search.held:
        symmetry = find_symmetry(density, search.task, points)
    if symmetry and not search.ends_at_maxima:
        modes = list(map(_moved, modes, symmetry.align(points)))
    elif symmetry:
        # Copies may have crowded other modes out of the first search.
        modes = MaximaSearch(density, driver, symmetry.align).run(modes)
        greatest = max(mode.log_mass for mode in modes)
        rivals = [mode for mode in modes if mode.greatest_log_mass > greatest - RIVAL]
        modes += _copies(symmetry, rivals) if len(rivals) > 1 else []
    return survey_of(search, modes), symmetry


def _moved(mode: Mode, point: np.ndarray) -> Mode:
    return replace(mode, point=point, gaussian=None)


def _copies(symmetry: Symmetry, modes: list[Mode]) -> list[Mode]:
    """The copies that give each of several modes the same share of its labellings.

    Where two components overlap, chains swap them unaided, and so cover two labellings of that
    mode. All modes then need both. If the labellings are few, it is safest to take every one.
    """
    density, task = symmetry.values.density, symmetry.task
    points = symmetry.mapped(task, np.array([mode.point for mode in modes]), lambda values: values)
    changes = [change for group in symmetry.groups for change in group.generators()]
    copies = _orbits(symmetry, modes, changes)
    if len(modes) + len(copies) > FEW_COPIES:
        depths = (dips(density, task, points, symmetry.mapped(task, points, c)) for c in changes)
        easy = [c for c, dip in zip(changes, depths, strict=True) if dip.min() < negligible(0)]
        copies = _orbits(symmetry, modes, easy)
    # When there are too many to list, single hits tell warm-up that there are more.
    return copies if len(copies) < MAX_MAXIMA else [replace(copy, hits=1) for copy in copies]


def _orbits(symmetry: Symmetry, modes: list[Mode], changes: list[Map]) -> list[Mode]:
    """The other modes that these lead to, up to a limit."""
    found = list(modes)
    for mode in found:
        for change in changes:
            if len(found) == len(modes) + MAX_MAXIMA:
                break
            image = symmetry.mapped(symmetry.task, mode.point[None], change)
            [point] = symmetry.under_settings_of(mode.point, image)
            if not coincide(np.array([m.point for m in found]), point).any():
                found.append(_moved(mode, point))
    return found[len(modes) :]
