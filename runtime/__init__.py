"""A graph to a posterior: kernels, engines, diagnostics and the reference evaluator."""
