"""A picture as shapes and arrows, as DOT, and as a file."""
