"""The parts of `StochasticLDA`: normal classes, models of their labels, and EM for the two."""
