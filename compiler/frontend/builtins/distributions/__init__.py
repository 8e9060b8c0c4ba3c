"""The built-ins that make distributions, and those that take one."""
