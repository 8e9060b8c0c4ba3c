"""The sites of a graph as a picture needs them: their rows, arcs, lags and plates."""
