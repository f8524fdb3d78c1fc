"""A logistic regression on each task's features, as the class prior of a crowd model."""
