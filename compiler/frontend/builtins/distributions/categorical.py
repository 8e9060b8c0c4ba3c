"""`categorical`, which other systems give weights, pairs or a map."""

from foppl.compiler.distributions import FAMILIES, Distribution
from foppl.compiler.frontend.builtins.broadcasting import depth_of
from foppl.compiler.frontend.builtins.builtin import NONE, builtin, refusal
from foppl.compiler.frontend.builtins.distributions.constructors import constructor
from foppl.compiler.graph.alternatives import vector_case
from foppl.compiler.graph.values import Choice, Keyed, Map, Value, Vector

_discrete = constructor(FAMILIES["discrete"])


@builtin("categorical", inspects=NONE)
def _categorical(weights: Value) -> Value:
    if isinstance(weights, Choice):
        weights = next((case for case in weights.cases if isinstance(case, Map)), weights)
    if isinstance(weights, Map):
        return _of_map(weights)
    rows = vector_case(weights)
    if depth_of(rows) == 2 and isinstance(rows, Vector) and _is_pair(rows[0]):
        message = "`categorical` of pairs could mean values and their weights, or rows of weights"
        hint = "write (categorical {value weight …}) for values, or (discrete rows) for rows"
        raise refusal(message, hint)
    return _discrete(weights)


def _is_pair(value: Value) -> bool:
    return isinstance(value, Vector) and len(value) == 2


def _of_map(weights: Map) -> Value:
    keys = weights.key_vector()
    indexes = _discrete(weights.value_vector())
    if isinstance(indexes, Vector) or any(isinstance(key, Vector | None) for key in keys):
        message = "the map of `categorical` must give one weight for each number, keyword or text"
        hint = "draw an index with `discrete`, and fetch the value with `get`"
        raise refusal(message, hint)
    return Keyed(indexes, keys) if isinstance(indexes, Distribution) else indexes
