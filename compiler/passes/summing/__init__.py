"""Summing finite latents out of a density by variable elimination, and drawing them back."""
