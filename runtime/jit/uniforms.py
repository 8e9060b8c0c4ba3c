"""Many uniform draws at once."""

import numpy as np

from foppl.runtime.jit.primitives import uniform
from foppl.runtime.jit.structs import Doubles, routine

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@routine
def fill_uniform(rng: int, count: int, draws: Doubles) -> None:
    """SplitMix64 (Steele, Lea and Flood 2014) from a random place, since its draws need not wait
    for one another as those of the chain's generator do. None is 0 or 1.
    """
    high, low = np.uint64(uniform(rng) * 2.0**32), np.uint64(uniform(rng) * 2.0**32)
    start = high << np.uint64(32) | low
    for i in range(count):
        x = start + np.uint64(i) * _STRIDE
        x = (x ^ x >> np.uint64(30)) * _MIXERS[0]
        x = (x ^ x >> np.uint64(27)) * _MIXERS[1]
        draws[i] = (np.int64((x ^ x >> np.uint64(31)) >> np.uint64(12)) + 0.5) * 2.0**-52
