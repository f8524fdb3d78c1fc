"""How a table's rows and columns hold votes."""
