"""Core syntax to a graph: unrolling, partial evaluation, primitives, families and exports."""
