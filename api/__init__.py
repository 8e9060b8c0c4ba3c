"""FOPPL: compile a probabilistic program to a graphical model, then print, draw or fit it."""

from foppl.compiler.graph import Graph
from foppl.compiling import compile, load
from foppl.grammar.errors import FopplError

__all__ = ["FopplError", "Graph", "compile", "load"]
