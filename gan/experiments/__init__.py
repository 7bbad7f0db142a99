"""The paper's experiments: its networks and settings, its scores, and the records of each run."""
