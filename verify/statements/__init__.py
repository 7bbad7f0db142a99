"""The statements, a topic to a file. Each reads: helpers, then its list of ``STATEMENTS``."""
