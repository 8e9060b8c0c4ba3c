"""Pictures of a posterior or a simulation, for a terminal or a notebook."""

from foppl.grammar.errors import OptionError
from foppl.plotting.quantities import QuantityGroup, all_groups, chosen, named_groups
from foppl.plotting.terminal import as_text
from foppl.runtime.posterior.posterior import NamedDraws

MAX_GROUPS = 8


class Plots:
    """Prints as block characters, and shows in a notebook as SVG."""

    def __init__(self, groups: list[QuantityGroup], in_all: int) -> None:
        self._groups, self._in_all = groups, in_all

    def __repr__(self) -> str:
        shown = [quantity for group in self._groups for quantity in group.featured]
        more = self._in_all - len(shown)
        ending = [f"… and {more:,} more"] if more else []
        if any(group.is_long and group.worst.trouble for group in self._groups):
            ending[0] += "; of a long vector, the element that mixed worst is shown"
        return "\n\n".join([*map(as_text, shown), *ending]) or "Nothing to plot."

    def _repr_html_(self) -> str:
        from foppl.plotting.groups import figures

        return str(figures(self._groups))


def plot(posterior: NamedDraws, *names: str, whole: bool = False) -> Plots:
    """Histograms and autocorrelations of the named quantities, or of the chief ones.

    `whole` gives every element of every vector a picture of its own.
    """
    if not isinstance(posterior, NamedDraws):
        message = f"`plot` needs draws, but is given a {type(posterior).__name__}"
        raise OptionError(message, hint="make them with foppl.infer or foppl.simulate")
    result, latent = ([], named_groups(posterior, names)) if names else all_groups(posterior)
    groups = result + latent
    members = [member for group in groups for member in group.members]
    if whole:
        groups = [QuantityGroup(member.title, [member]) for member in members]
    return Plots(groups if names or whole else chosen(groups, MAX_GROUPS), len(members))
