"""Text to core syntax: the Lark grammar, source spans and desugaring."""
