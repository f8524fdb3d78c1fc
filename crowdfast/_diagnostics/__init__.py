"""Functions of a fit's result: whom to trust, what to ask next, and how good the labels are."""
