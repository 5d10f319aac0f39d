"""Internal. One module for each suite of ``hamembed._catalogue``."""
