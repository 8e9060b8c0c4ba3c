"""The prompt: a model that grows a form at a time, and commands that work on it."""
