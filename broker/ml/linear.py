"""Symmetric positive-definite systems, too small to be worth a call to LAPACK."""

import numpy as np

from broker.ml.compiling import vector_kernel
from schemas.arrays import FloatArray


@vector_kernel
def solve(matrix: FloatArray, vector: FloatArray) -> None:
    """Solve in place by Cholesky's method, reading the lower triangle."""
    size = len(vector)
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = rest * matrix[j, j] if j < i else 1 / np.sqrt(max(rest, 1e-12))
        rest = vector[i]
        for k in range(i):
            rest -= matrix[i, k] * vector[k]
        vector[i] = rest * matrix[i, i]
    for i in range(size - 1, -1, -1):
        vector[i] *= matrix[i, i]
        for k in range(i):
            vector[k] -= matrix[i, k] * vector[i]


@vector_kernel
def solve_each(systems: FloatArray) -> FloatArray:
    """`solve` many side by side, along the last axis; return each vector times its solution.

    The other axes hold a matrix with its vector in a row below it.
    """
    _, size, cases = systems.shape
    products, vector = np.zeros(cases), systems[size]
    for i in range(size + 1):
        for j in range(min(i + 1, size)):
            for k in range(j):
                for c in range(cases):
                    systems[i, j, c] -= systems[i, k, c] * systems[j, k, c]
            if j < i:
                for c in range(cases):
                    systems[i, j, c] *= systems[j, j, c]
            else:
                for c in range(cases):
                    systems[i, i, c] = 1 / np.sqrt(max(systems[i, i, c], 1e-12))
    for i in range(size):
        for c in range(cases):
            products[c] += vector[i, c] ** 2
    for i in range(size - 1, -1, -1):
        for c in range(cases):
            vector[i, c] *= systems[i, i, c]
        for k in range(i):
            for c in range(cases):
                vector[k, c] -= systems[i, k, c] * vector[i, c]
    return products
