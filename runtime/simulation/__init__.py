"""Running a graph forward, with its latents from the user, from a fit or from the prior."""
