"""The scikit-learn estimator for `cluster_points`."""

import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sospf.datasets.points import select_coordinates

from .api import cluster_points


class RobustClustering(ClusterMixin, BaseEstimator):
    """Cluster a Gaussian mixture with outliers, by rounding a sum-of-squares relaxation.

    Parameters
    ----------
    n_clusters : int, default=2
    noise : float, default=0.05
        An upper bound on the fraction of outliers, below 0.5.
    random_state : int, RandomState or None, default=None
    method : {"separation", "pairwise", "jia-vempala", "hopkins"}, default="separation"
    t : int or None, default=None
        The order of moments, as each paper counts it. For every method but "separation".
    sigma : float or None, default=None
        The components' standard deviation, estimated if None. For "hopkins".
    objective : bool, default=True
        For "jia-vempala": False runs Algorithm 1 as printed, and `fit` may raise `UnidentifiedError`.
    columns : list of str or None, default=None
        The columns of a DataFrame to use. None selects all but text, dates, ids and labels, as the command does.
    timeout : float or None, default=None
        Seconds after which `fit` raises `TimeoutError`.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
        -1 marks an outlier.
    rounded_labels_ : array of shape (n_samples,) or None
        For "pairwise": the labels from rounding, before any reassignment. `certify_labels` gives a guarantee.
    weights_, means_, covariances_ : arrays with one entry for each cluster
    moment_tests_ : list
        For each cluster, its `MomentTest` against (d′) and (g′), under the keys "d" and "g".
    clustering_ : Clustering
        All of the above, and the matrix Ẽppᵀ.
    """

    def __init__(
        self,
        n_clusters: int = 2,
        noise: float = 0.05,
        random_state: int | np.random.RandomState | None = None,
        *,
        method: str = "separation",
        t: int | None = None,
        sigma: float | None = None,
        objective: bool = True,
        columns: Sequence[str] | None = None,
        timeout: float | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.noise = noise
        self.random_state = random_state
        self.method = method
        self.t = t
        self.sigma = sigma
        self.objective = objective
        self.columns = columns
        self.timeout = timeout

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of `X`, an array or a DataFrame, and return the estimator. `y` is ignored."""
        coordinates = select_coordinates(X, self.columns)
        points = validate_data(self, coordinates, dtype=np.float64)
        is_subset = isinstance(X, pd.DataFrame) and not X.columns.equals(coordinates.columns)
        self._selected_columns = list(coordinates.columns) if is_subset else []
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        options = {name: getattr(self, name) for name in ("method", "t", "sigma", "objective", "timeout")}
        self.clustering_ = clustering = cluster_points(points, self.n_clusters, self.noise, seed, **options)
        if clustering.warning:
            warnings.warn(clustering.warning, stacklevel=2)
        self.labels_, self.moment_tests_ = clustering.labels, clustering.tests
        self.rounded_labels_ = clustering.rounded_labels
        self.weights_, self.means_, self.covariances_ = clustering.weights, clustering.means, clustering.covariances
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most likely cluster of each row of `X`, or -1 if it exceeds the outlier threshold of `fit`."""
        check_is_fitted(self)
        if self._selected_columns and isinstance(X, pd.DataFrame) and set(self._selected_columns) <= set(X.columns):
            X = X[self._selected_columns]
        return self.clustering_.classifier.predict(validate_data(self, X, dtype=np.float64, reset=False))
