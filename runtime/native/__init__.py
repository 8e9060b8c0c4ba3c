"""The samplers' inner loops, which know nothing of any model.

They are plain Python on raw pointers, which numba compiles once for each installation. Later runs
load the machine code from a cache and never import numba. They allocate nothing and cannot raise.
"""
