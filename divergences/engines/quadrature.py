"""f-divergences between densities on the line, by tanh-sinh quadrature on panels."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from divergences.engines.cells import masses_of_logs
from divergences.errors import InputError
from divergences.factors import Floats
from divergences.models.density import Density

Masses = Callable[[Floats], Floats]  # the masses at points
Terms = Callable[[Floats], Floats]  # a divergence's terms at masses

_TOLERANCE = 1e-12
_ACCEPTED = 1e-9
_DEVIATIONS = np.array([0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 40.0])


def _integrate(integrand: Callable[[Floats], Floats], edges: Floats, noise: float = 0.0) -> float:
    from scipy.integrate import tanhsinh

    infinite = False

    def finite_part(points: Floats) -> Floats:
        nonlocal infinite
        values = integrand(np.ascontiguousarray(points).ravel()).reshape(points.shape)
        # Nodes crowd onto the edges of panels, where a density may round to 0 harmlessly.
        if (suspects := points[(values == math.inf) & (np.abs(points) < 1e100)]).size:
            infinite |= not np.isclose(suspects[:, None], edges, 1e-9, 1e-100).any(axis=1).all()
        return np.where(np.isfinite(values), values, 0.0)

    rough = tanhsinh(finite_part, edges[:-1], edges[1:], maxlevel=3).integral.sum()
    if infinite:
        return math.inf
    absolute = max(_TOLERANCE * abs(rough) / len(edges), 1e-305)
    panels = tanhsinh(
        finite_part, edges[:-1], edges[1:], minlevel=4, atol=absolute, rtol=_TOLERANCE
    )
    total = float(panels.integral.sum())
    if not panels.error.sum() <= _ACCEPTED * total + noise * math.sqrt(total) + 1e-300:
        raise InputError(
            "the integral does not converge: the divergence may be infinite, "
            "or a density has a jump or a peak that its breaks omit"
        )
    return total


def _with_crossings(masses: Masses, edges: Floats) -> Floats:
    """Cut also where the densities cross, since a generator may have a kink there."""
    from scipy.optimize.elementwise import find_root

    finite = edges[np.isfinite(edges)]
    grid = np.concatenate([np.linspace(a, b, 256, endpoint=False) for a, b in pairwise(finite)])
    signs = np.sign(masses(grid)[2])
    grid, signs = grid[signs != 0], signs[signs != 0]
    flips = np.flatnonzero(signs[:-1] != signs[1:])
    if not flips.size:
        return edges
    roots = find_root(lambda x: np.tanh(masses(np.ravel(x))[2]), (grid[flips], grid[flips + 1]))
    return np.union1d(edges, roots.x[np.isfinite(roots.x)])


def _separated(edges: Floats) -> Floats:
    """Drop the panels that are too thin to hold a node."""
    with np.errstate(invalid="ignore"):
        wide = ~(np.diff(edges) <= 1e-14 * np.minimum(np.abs(edges[:-1]), np.abs(edges[1:])))
    return np.compress(np.append(True, wide), edges)


def between_densities(p: Density, q: Density) -> Callable[[Terms], float]:
    """Check two densities, and return the function that integrates any terms of theirs."""

    def masses(points: Floats) -> Floats:
        return masses_of_logs(p.log_prob(points), q.log_prob(points))

    def total(density: Density) -> float:
        return _integrate(lambda points: np.exp(density.log_prob(points)), edges)

    edges = _separated(np.union1d(p.edges, q.edges))
    for name, mass in (("first", total(p)), ("second", total(q))):
        if not abs(mass - 1) < 1e-7:
            raise InputError(
                f"the {name} density integrates to {mass:.9g}, not 1; "
                "normalize it, or list any narrow peak in its breaks"
            )
    panels = _separated(_with_crossings(masses, edges))
    return lambda terms: _integrate(lambda points: terms(masses(points)), panels, noise=1e-15)


def between_normals(log_variance: float, mean: float, terms: Terms) -> float:
    """From N(mean, e^log_variance) to the standard normal."""
    # Work in the narrower one's units, where its peak is resolved.
    swapped = log_variance < 0
    if swapped:
        log_variance, mean = -log_variance, -mean * math.exp(-log_variance / 2)
    precision = math.exp(-log_variance)

    def masses(x: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            log_narrow = -(x**2 + math.log(2 * math.pi)) / 2
            log_wide = -(precision * (x - mean) ** 2 + log_variance + math.log(2 * math.pi)) / 2
            quadratic = -math.expm1(-log_variance) * x**2 + precision * mean * (2 * x - mean)
        ratio = (quadratic - log_variance) / 2
        return np.stack(
            [log_narrow, log_wide, -ratio] if swapped else [log_wide, log_narrow, ratio]
        )

    steps = np.concatenate([_DEVIATIONS, -_DEVIATIONS])
    edges = np.unique([*steps, *(mean + steps / math.sqrt(precision)), -math.inf, math.inf])
    return _integrate(lambda x: terms(masses(x)), _separated(_with_crossings(masses, edges)))
