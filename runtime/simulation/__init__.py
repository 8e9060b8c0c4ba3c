"""Running a graph forward, with latents from the user or from a fit."""
