"""The generators, and the batched layers that they share with the critics."""
