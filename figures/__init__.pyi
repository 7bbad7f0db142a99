from .approximation import local_approximation as local_approximation
from .diagrams import architecture as architecture
from .diagrams import bfs as bfs
from .diagrams import levels_of_detail as levels_of_detail
from .gaps import autoregressive as autoregressive
from .gaps import counterexample as counterexample
from .gaps import gap_contour as gap_contour
from .terms import divergence_graph as divergence_graph
