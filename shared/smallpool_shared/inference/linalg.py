"""Positive definite matrices through LAPACK, without SciPy's per-call checks."""

import numpy as np
from scipy.linalg import lapack

from smallpool_shared.arrays import Floats


def cholesky(matrix: Floats) -> Floats:
    """Lower triangular L with L L' = matrix."""
    lower: Floats
    lower, failed = lapack.dpotrf(matrix.T, lower=1, clean=1)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return lower


def inverse_root(matrix: Floats) -> Floats:
    """Lower triangular W with W' W = matrix^-1."""
    root: Floats = lapack.dtrtri(cholesky(matrix), lower=1, overwrite_c=1)[0]
    return root


def plus_diagonal(matrix: Floats, diagonal: Floats | float) -> Floats:
    total = matrix.copy()
    total.flat[:: len(total) + 1] += diagonal
    return total


def pack(symmetric: Floats) -> Floats:
    """The p (p + 1) / 2 distinct entries."""
    packed: Floats = lapack.dtrttp(symmetric.T)[0]
    return packed


def unpack(packed: Floats, width: int) -> Floats:
    upper: Floats = np.triu(lapack.dtpttr(width, packed)[0])
    return upper + np.triu(upper, 1).T
