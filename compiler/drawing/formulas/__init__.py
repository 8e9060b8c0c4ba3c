"""The text in a picture: names, and formulas in the notation of mathematics."""
