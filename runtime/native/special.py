"""The compiler's looping special functions, as routines that kernels call."""

from foppl.compiler.symbolic import incomplete
from foppl.runtime.native.structs import native, routine

for _helper in incomplete.HELPERS:
    native(_helper)
for _entry in incomplete.ENTRIES:
    routine(_entry)
