import numpy as np

import figures


def test_the_curves_and_the_order_of_their_error():
    left, right = figures.local_approximation().axes
    curves = {line.get_label().split(",")[0]: line.get_data() for line in left.lines}
    sizes, chi2 = curves["χ²"]
    assert len(curves) == 8
    np.testing.assert_allclose(chi2, sizes**2 * (1 - np.exp(-2)) / 2)
    np.testing.assert_allclose(curves["TV"][1], 0.289576609 * sizes)
    errors = {line.get_label(): line.get_data() for line in right.lines if line.get_markevery()}
    slopes = [np.diff(np.log(error)) / np.diff(np.log(size)) for size, error in errors.values()]
    np.testing.assert_allclose(slopes, np.full((6, 9), 4), atol=0.01)
    np.testing.assert_allclose(errors["KL"][1], 0.051229 * errors["KL"][0] ** 4, rtol=1e-3)
