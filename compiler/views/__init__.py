"""Read-only views of a graph, on which users write their own algorithms."""
