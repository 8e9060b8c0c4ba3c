"""Finding the loops in a DAG of scalar operations, by cutting it into statements of a few shapes.

A `Plan` is given `statements.partition` as an argument, since the compiler has no native routines.
"""
