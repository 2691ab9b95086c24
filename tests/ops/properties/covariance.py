"""Where rounding that the result's dtype doesn't show decides a covariance."""

import torch

from properties import defining_property


@defining_property("cov", free=[0])
def it_differs_only_by_the_rounding_of_its_parts(answer):
    ours, theirs = answer.results[0], answer.expected[0]
    if ours.is_complex() and not theirs.isfinite().any():
        # With no degrees of freedom, the diagonal's imaginary part is a rounding error over 0.
        assert not ours.isfinite().any(), "it is finite"
        return
    # Weights are added up in their own dtype, in any order.
    weights = answer.arguments["aweights"]
    assert weights is not None and weights.dtype == torch.float32, "the values differ"
    torch.testing.assert_close(ours, theirs, rtol=1.3e-6, atol=1e-5)
