"""The games between generator and critics, and the one loop that plays them."""
