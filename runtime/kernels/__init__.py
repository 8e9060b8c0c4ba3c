"""Expressions to native code whose size does not grow with the data.

`flatten` → `statements` → `schedule` → `plates` give a `Plan`; `functions` writes it as LLVM IR.
"""
