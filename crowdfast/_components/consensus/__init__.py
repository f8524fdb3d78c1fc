"""The default model. docs/consensus.md describes it."""
