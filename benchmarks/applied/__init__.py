"""Models as an applied user writes them, and their twins as an expert would."""
