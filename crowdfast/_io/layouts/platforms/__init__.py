"""Labelling platforms' exports: each has a signature, and says which columns hold what."""
