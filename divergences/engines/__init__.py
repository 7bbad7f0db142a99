"""The exact engines. They work on positions and flat arrays; names stay with the models."""
