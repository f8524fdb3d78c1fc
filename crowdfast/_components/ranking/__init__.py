"""Bradley-Terry models, which score items from comparisons of pairs."""
