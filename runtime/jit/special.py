"""The compiler's looping special functions, as routines that kernels call."""

from foppl.compiler.ir import incomplete_beta
from foppl.runtime.jit.structs import native, routine

for _helper in incomplete_beta.HELPERS:
    native(_helper)
for _entry in incomplete_beta.ENTRIES:
    routine(_entry)
