"""How a table's rows and columns hold votes: one module a layout.

Each has `read(sheet, chosen, threads)`, which returns votes whose labels are still plain text, and
each but `long` has `matches(sheet, chosen)`, which looks at the header.
"""
