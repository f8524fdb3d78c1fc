"""Sets of options: rates of ticks, their fit, and the probabilities that they give."""
