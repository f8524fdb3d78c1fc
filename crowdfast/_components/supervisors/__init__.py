"""Sources of labels, as the efficiency formulas describe them."""
