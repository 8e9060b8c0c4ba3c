"""The graph and the desugared program as text, FOPPL and JSON."""
