"""The default model: two plain fits to the votes of each source, and one calibrator."""
