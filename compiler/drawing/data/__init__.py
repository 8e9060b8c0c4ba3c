"""The names of the data in a picture, which come from the program."""
