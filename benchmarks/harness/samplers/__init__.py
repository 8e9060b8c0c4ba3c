"""One module a sampler, each with `build(job, folder)`, which gives a function of a seed."""
