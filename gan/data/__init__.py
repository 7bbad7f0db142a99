"""Tables and graphs, from what users hand in to what the networks take."""
