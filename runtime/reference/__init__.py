"""The reference evaluator, which runs a program directly and defines what it means."""
