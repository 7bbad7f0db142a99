"""Linear-Gaussian Bayes-nets, in the JSON layout that pgmpy uses."""

import json
from typing import Any

from divergences.errors import InputError, listing
from divergences.models.gaussian import Gaussian

_INTERCEPT = "(Intercept)"


def parse(text: str) -> Gaussian:
    variances, weights, intercepts = {}, {}, {}
    try:
        document = json.loads(text)
        for name in document["nodes"]:
            node = document["cpds"][name]
            (variances[name],) = node["variance"]
            (intercepts[name],) = node["coefficients"][_INTERCEPT]
            weights[name] = {parent: node["coefficients"][parent][0] for parent in node["parents"]}
            if extra := node["coefficients"].keys() - {_INTERCEPT, *node["parents"]}:
                raise InputError(f"{name!r} has a weight for {listing(extra)}, which is no parent")
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: {error.msg}") from None
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"not a linear-Gaussian network: the entry {error} is missing") from None
    except (TypeError, ValueError, IndexError, AttributeError, RecursionError):
        raise InputError("not a linear-Gaussian network in pgmpy's layout") from None
    return Gaussian.from_bayes_net(variances, weights, intercepts)


def render(model: Any) -> str:
    if not isinstance(model, Gaussian):
        raise InputError(f"a .json file holds a Gaussian, not a {type(model).__name__}")
    variances, weights, intercepts = model.regressions()
    nodes = {
        name: {
            "coefficients": {k: [v] for k, v in {_INTERCEPT: intercepts[name], **slopes}.items()},
            "variance": [variances[name]],
            "parents": list(slopes),
        }
        for name, slopes in weights.items()
    }
    arcs = [[parent, name] for name, slopes in weights.items() for parent in slopes]
    return json.dumps({"nodes": list(nodes), "arcs": arcs, "cpds": nodes}, indent=1) + "\n"
