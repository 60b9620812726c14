"""scikit-learn estimators for the methods. None rescales columns, and invalid input raises ValueError."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from modescope.engine.cluster.analysis import FitResult, check_size_limit, run_analysis
from modescope.engine.cluster.kernel_kmeans.method import KernelKMeansMethod
from modescope.engine.cluster.mean_shift.method import DEFAULT_MAX_ITER, MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.cluster.svc.outlier_fraction import compute_outlier_fraction, compute_upper_bound
from modescope.engine.core.streams import run_to_completion
from modescope.engine.core.types import Floats, Labels, Points
from modescope.engine.density.bandwidth import Bandwidth, BandwidthShape, check_sigma, decompose_bandwidth_matrix
from modescope.engine.density.kde import KernelDensityEstimate
from modescope.engine.method import AnyMethod, Cloud
from modescope.engine.tuning.auto import select_settings
from modescope.engine.tuning.bandwidth_rules import compute_silverman_sigma


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def _build_cloud(self, X: ArrayLike, sample_weight: ArrayLike | None) -> Cloud:
        # A fitted model keeps its points, so it needs a copy that the caller cannot change.
        points = validate_data(self, X, dtype=np.float64, order="C", copy=True)
        return Cloud(
            points, np.arange(len(points), dtype=np.int64), _validate_sample_weight(sample_weight, len(points))
        )

    def _validate_queries(self, X: ArrayLike) -> Points:
        check_is_fitted(self, "sigma_")
        queries: Points = validate_data(self, X, dtype=np.float64, order="C", force_writeable=True, reset=False)
        return queries


class _Clusterer(ClusterMixin, _Estimator):  # type: ignore[misc]
    max_samples: int | None

    def predict(self, X: ArrayLike) -> Labels:
        """Label new points. For the fitted rows the result equals `labels_`.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            Query points.

        Returns
        -------
        labels : ndarray of shape (n_queries,)
            Cluster labels. Noise is −1.
        """
        queries = self._validate_queries(X)
        return self._result.clustering.predict(queries)

    def _count_fitted(self, cloud: Cloud) -> int:
        """Return the number of points that the method is fitted to."""
        if self.max_samples is None:
            return len(cloud.points)
        if not isinstance(self.max_samples, Integral) or self.max_samples < 1:
            raise ValueError(f"max_samples must be None or an integer >= 1, got {self.max_samples!r}.")
        return min(int(self.max_samples), len(cloud.points))

    def _fit_method(self, method: AnyMethod, cloud: Cloud) -> FitResult:
        if self._count_fitted(cloud) == len(cloud.points):
            check_size_limit(method, cloud)
        cluster_count = getattr(self, "n_clusters", None)
        if cluster_count is not None and cluster_count > len(cloud.points):
            raise ValueError(f"n_clusters={cluster_count} must be <= n_samples={len(cloud.points)}.")
        if method.unset_settings:
            method = run_to_completion(select_settings(method, cloud, max_alternatives=0)).method
        self._result: FitResult = run_to_completion(run_analysis(method, cloud, max_samples=self.max_samples))
        clustering = self._result.clustering
        self.labels_, self.sigma_ = clustering.labels.copy(), method.sigma
        self.cluster_centers_ = clustering.centres.copy()
        if clustering.unconverged_rows is not None and len(clustering.unconverged_rows):
            message = f"{len(clustering.unconverged_rows):,} points cycled or were still moving at the iteration limit."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self._result

    def _reject_fit_params(self, options: dict[str, Any]) -> None:
        """scikit-learn infers weight support from the signature of `fit`, so `sample_weight` arrives in `options`."""
        if options.pop("sample_weight", None) is not None:
            raise ValueError(f"{type(self).__name__} cannot use weights: sample_weight must be None.")
        if options:
            raise TypeError(f"fit() got an unexpected keyword argument {next(iter(options))!r}")


class MeanShift(_Clusterer):
    """Mean shift clustering: label each point by the density mode to which its trajectory converges.

    If `sigma` and `bandwidth_matrix` are both None, σ is selected from the data, and so are `min_cluster_size` and
    `min_prominence` if they are None. If either is given, no cluster is merged or dropped unless requested.

    Parameters
    ----------
    sigma : float, default=None
        The bandwidth σ > 0, in the units of X. None selects it from the data.
    kernel : {"gaussian", "epanechnikov", "biweight", "nonconvex"}, default="gaussian"
        The kernel profile.
    bandwidth_matrix : array-like of shape (n_features, n_features), default=None
        The symmetric positive definite matrix H, which replaces σ²I. Mutually exclusive with `sigma`.
    min_cluster_size : int, default=None
        The points of smaller clusters are labelled as noise.
    n_clusters : int, default=None
        Merge the least prominent modes until at most this many remain.
    max_iter : int, default=1000
        The maximum number of iterations per trajectory.
    min_prominence : float, default=None
        Merge each mode whose (√peak − √saddle) / √(highest peak) is below this value.
    min_density : float, default=None
        Points where the density is below this fraction of its maximum are labelled as noise.
    max_samples : int, default=None
        Fit a sample of at most this many rows, and label the others with `predict`.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Cluster labels, numbered from 0 by descending cluster size. Noise is −1.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The mode of each cluster.
    converged_ : ndarray of shape (n_samples,), dtype=bool
        False where the trajectory cycled or reached `max_iter`.
    sigma_ : float
        The bandwidth used. If `bandwidth_matrix` is given, this is det(H)^(1/2d).
    bandwidth_matrix_ : ndarray of shape (n_features, n_features)
        The bandwidth matrix used.
    n_iter_ : int
        The number of iterations run.
    n_features_in_ : int
        The number of columns seen in `fit`.

    References
    ----------
    .. [1] K. Fukunaga and L. Hostetler, "The estimation of the gradient of a density function, with applications in
       pattern recognition", IEEE Transactions on Information Theory 21(1), 32-40, 1975.
    .. [2] D. Comaniciu and P. Meer, "Mean shift: a robust approach toward feature space analysis", IEEE Transactions
       on Pattern Analysis and Machine Intelligence 24(5), 603-619, 2002.

    Examples
    --------
    >>> from modescope.engine import MeanShift
    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1]]
    >>> MeanShift(sigma=1.0).fit_predict(X).tolist()
    [0, 0, 0, 1, 1]
    """

    def __init__(
        self,
        sigma: float | None = None,
        kernel: str = "gaussian",
        bandwidth_matrix: ArrayLike | None = None,
        min_cluster_size: int | None = None,
        n_clusters: int | None = None,
        max_iter: int = DEFAULT_MAX_ITER,
        min_prominence: float | None = None,
        min_density: float | None = None,
        max_samples: int | None = None,
    ) -> None:
        self.sigma = sigma
        self.kernel = kernel
        self.bandwidth_matrix = bandwidth_matrix
        self.min_cluster_size = min_cluster_size
        self.n_clusters = n_clusters
        self.max_iter = max_iter
        self.min_prominence = min_prominence
        self.min_density = min_density
        self.max_samples = max_samples

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Finite training points.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Nonnegative, and not all zero. A weight of 2 is equivalent to two equal rows.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        settings = self.get_params()
        del settings["max_samples"]
        cloud = self._build_cloud(X, sample_weight)
        sigma, shape = _resolve_bandwidth(settings.pop("sigma"), settings.pop("bandwidth_matrix"), cloud)
        result = self._fit_method(MeanShiftMethod(sigma=sigma, shape=shape, **settings), cloud)
        assert self.sigma_ is not None
        self.bandwidth_matrix_ = Bandwidth(self.sigma_, shape).to_matrix(self.n_features_in_)
        self.n_iter_ = max(result.clustering.iteration, 1)
        self.converged_ = np.ones(len(self.labels_), dtype=bool)
        if result.clustering.unconverged_rows is not None:
            self.converged_[result.clustering.unconverged_rows] = False
        return self

    def trajectory(self, x: ArrayLike) -> Points:
        """Return the mean shift iterates from one point.

        Parameters
        ----------
        x : array-like of shape (n_features,)
            The seed.

        Returns
        -------
        iterates : ndarray of shape (n_steps + 1, n_features)
            The first row is `x`.
        """
        check_is_fitted(self, "sigma_")
        query = check_array(np.reshape(x, (1, -1)), dtype=np.float64, copy=True)[0]
        if len(query) != self.n_features_in_:
            raise ValueError(f"x must be one point with {self.n_features_in_} features, got {len(query)}.")
        iterates: Points = self._result.model.compute_trajectory(query)
        return iterates


class SupportVectorClustering(_Clusterer):
    """Support vector clustering: cluster by the contours of the minimum enclosing sphere in a Gaussian feature space.

    Sample weights and bandwidth matrices are not supported.

    Parameters
    ----------
    sigma : float, default=None
        The bandwidth σ > 0, in the units of X. None selects it from the data.
    C : float, default=None
        The upper bound on each β, at least 1/n for n fitted points. With C >= 1 there are no outliers. If `C` and
        `outlier_share` are both None, it is selected from the data.
    labelling : {"contour", "spectral"}, default="contour"
        "contour" finds the connected components of the region inside the contour. "spectral" connects points by
        straight segments.
    outliers : {"nearest", "noise"}, default="nearest"
        "nearest" gives an outlier the label of the nearest inside point, and "noise" gives it −1.
    min_cluster_size : int, default=None
        The points of smaller components are labelled in the same way as outliers.
    outlier_share : float, default=None
        The outlier fraction p = 1/(nC). Mutually exclusive with `C`.
    level_ratio : float, default=1.0
        The contour level, as a multiple of the kernel sum on the sphere.
    max_samples : int, default=None
        Fit a sample of at most this many rows, and label the others with `predict`.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Cluster labels, numbered from 0 by descending cluster size. Noise is −1.
    beta_ : ndarray of shape (n_samples,)
        The Lagrange multipliers, which sum to 1.
    radius_ : float
        The radius R of the sphere.
    is_outlier_ : ndarray of shape (n_samples,), dtype=bool
        True for the points outside the contour.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        A representative point of each cluster.
    sigma_ : float
        The bandwidth used.
    C_ : float
        The upper bound used.
    n_features_in_ : int
        The number of columns seen in `fit`.

    References
    ----------
    .. [1] A. Ben-Hur, D. Horn, H. T. Siegelmann and V. Vapnik, "Support vector clustering", Journal of Machine
       Learning Research 2, 125-137, 2001.

    Examples
    --------
    >>> from modescope.engine import SupportVectorClustering
    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1]]
    >>> SupportVectorClustering(sigma=1.0, C=1.0).fit_predict(X).tolist()
    [0, 0, 0, 1, 1]
    """

    def __init__(
        self,
        sigma: float | None = None,
        C: float | None = None,
        labelling: str = "contour",
        outliers: str = "nearest",
        min_cluster_size: int | None = None,
        outlier_share: float | None = None,
        level_ratio: float = 1.0,
        max_samples: int | None = None,
    ) -> None:
        self.sigma = sigma
        self.C = C
        self.labelling = labelling
        self.outliers = outliers
        self.min_cluster_size = min_cluster_size
        self.outlier_share = outlier_share
        self.level_ratio = level_ratio
        self.max_samples = max_samples

    def fit(self, X: ArrayLike, y: object = None, **options: Any) -> Self:
        """Cluster X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Finite training points.
        y : None
            Ignored.
        **options : dict
            Only ``sample_weight=None`` is accepted.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._reject_fit_params(options)
        settings = self.get_params()
        del settings["max_samples"]
        cloud = self._build_cloud(X, None)
        if (upper_bound := settings.pop("C")) is not None:
            if self.outlier_share is not None:
                raise ValueError("Give C or outlier_share, not both: outlier_share = 1 / (n_samples * C).")
            settings["outlier_share"] = compute_outlier_fraction(upper_bound, self._count_fitted(cloud))
        result = self._fit_method(SvcMethod(**settings), cloud)
        assert isinstance(result.method, SvcMethod)
        assert result.method.outlier_share is not None
        self.C_ = self.C or compute_upper_bound(result.method.outlier_share, self._count_fitted(cloud))
        self.beta_, self.radius_ = np.zeros(len(cloud.points)), result.model.radius
        self.beta_[slice(None) if result.sample_rows is None else result.sample_rows] = result.model.beta
        self.is_outlier_ = np.array(result.clustering.is_outlier)
        return self

    def squared_distance(self, X: ArrayLike) -> Floats:
        """Compute the squared distance from the sphere's centre in feature space.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            Query points.

        Returns
        -------
        squared_distances : ndarray of shape (n_queries,)
            R²(x) for each row.
        """
        queries = self._validate_queries(X)
        squared: Floats = self._result.model.compute_squared_distance(queries)
        return squared


class KernelKMeans(_Clusterer):
    """k-means in a Gaussian feature space.

    Sample weights and bandwidth matrices are not supported.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters. The result has fewer only if X has fewer unique points.
    sigma : float, default=None
        The bandwidth σ > 0, in the units of X. None selects it from the data.
    random_state : int or RandomState instance, default=None
        The seed of the initialisations. None means seed 0, so that results are reproducible by default.
    max_samples : int, default=None
        Fit a sample of at most this many rows, and label the others with `predict`.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Cluster labels, numbered from 0 by descending cluster size.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The point nearest to each cluster's mean in feature space.
    sigma_ : float
        The bandwidth used.
    n_features_in_ : int
        The number of columns seen in `fit`.

    References
    ----------
    .. [1] I. S. Dhillon, Y. Guan and B. Kulis, "Kernel k-means, spectral clustering and normalized cuts",
       Proceedings of KDD, 551-556, 2004.

    Examples
    --------
    >>> from modescope.engine import KernelKMeans
    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1]]
    >>> KernelKMeans(n_clusters=2, sigma=1.0).fit_predict(X).tolist()
    [0, 0, 0, 1, 1]
    """

    def __init__(
        self,
        n_clusters: int = 2,
        sigma: float | None = None,
        random_state: int | np.random.RandomState | None = None,
        max_samples: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.sigma = sigma
        self.random_state = random_state
        self.max_samples = max_samples

    def fit(self, X: ArrayLike, y: object = None, **options: Any) -> Self:
        """Cluster X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Finite training points.
        y : None
            Ignored.
        **options : dict
            Only ``sample_weight=None`` is accepted.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._reject_fit_params(options)
        state = self.random_state or 0
        seed = int(state.randint(2**31 - 1)) if isinstance(state, np.random.RandomState) else state
        self._fit_method(
            KernelKMeansMethod(sigma=self.sigma, n_clusters=self.n_clusters, seed=seed), self._build_cloud(X, None)
        )
        return self


class KernelDensity(DensityMixin, _Estimator):  # type: ignore[misc]
    """Kernel density estimation: a density f that integrates to 1, and its gradient.

    Parameters
    ----------
    sigma : float, default=None
        The bandwidth σ > 0, in the units of X. None uses Silverman's rule, converted for `kernel`.
    kernel : {"gaussian", "epanechnikov", "biweight", "nonconvex"}, default="gaussian"
        The kernel profile.
    bandwidth_matrix : array-like of shape (n_features, n_features), default=None
        The symmetric positive definite matrix H, which replaces σ²I. Mutually exclusive with `sigma`.

    Attributes
    ----------
    sigma_ : float
        The bandwidth used. If `bandwidth_matrix` is given, this is det(H)^(1/2d).
    bandwidth_matrix_ : ndarray of shape (n_features, n_features)
        The bandwidth matrix used.
    n_features_in_ : int
        The number of columns seen in `fit`.

    References
    ----------
    .. [1] B. W. Silverman, "Density Estimation for Statistics and Data Analysis", Chapman and Hall, 1986.

    Examples
    --------
    >>> from modescope.engine import KernelDensity
    >>> KernelDensity(sigma=1.0).fit([[0.0]]).density([[0.0], [1.0]]).round(3).tolist()
    [0.399, 0.242]
    """

    def __init__(
        self, sigma: float | None = None, kernel: str = "gaussian", bandwidth_matrix: ArrayLike | None = None
    ) -> None:
        self.sigma = sigma
        self.kernel = kernel
        self.bandwidth_matrix = bandwidth_matrix

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the density estimate to X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Finite training points.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Nonnegative, and not all zero. A weight of 2 is equivalent to two equal rows.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        cloud = self._build_cloud(X, sample_weight)
        sigma, shape = _resolve_bandwidth(self.sigma, self.bandwidth_matrix, cloud)
        bandwidth = Bandwidth(sigma or compute_silverman_sigma(cloud, self.kernel), shape)
        self._density = KernelDensityEstimate(cloud.points, cloud.weights, self.kernel, bandwidth)
        self.sigma_, self.bandwidth_matrix_ = bandwidth.sigma, bandwidth.to_matrix(self.n_features_in_)
        return self

    def density(self, X: ArrayLike) -> Floats:
        """Evaluate the density.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            Query points.

        Returns
        -------
        densities : ndarray of shape (n_queries,)
            f at each row.
        """
        queries = self._validate_queries(X)
        return self._density.compute_density(queries)

    def gradient(self, X: ArrayLike) -> Points:
        """Evaluate the gradient of the density.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            Query points.

        Returns
        -------
        gradients : ndarray of shape (n_queries, n_features)
            ∇f at each row.
        """
        queries = self._validate_queries(X)
        return self._density.compute_gradient(queries)

    def score_samples(self, X: ArrayLike) -> Floats:
        """Evaluate the log density.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            Query points.

        Returns
        -------
        log_densities : ndarray of shape (n_queries,)
            ln f at each row, which is −∞ only outside the support of a compact kernel.
        """
        queries = self._validate_queries(X)
        return self._density.compute_log_density(queries)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Compute the log-likelihood of X, for scikit-learn's model selection.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            Query points.
        y : None
            Ignored.

        Returns
        -------
        log_likelihood : float
            The sum of `score_samples`.
        """
        return float(self.score_samples(X).sum())


def _resolve_bandwidth(
    sigma: float | None, matrix: ArrayLike | None, cloud: Cloud
) -> tuple[float | None, BandwidthShape | None]:
    if matrix is None:
        if sigma is not None:
            check_sigma(sigma)
        return sigma, None
    if sigma is not None:
        raise ValueError("Give sigma or bandwidth_matrix, not both: bandwidth_matrix determines sigma.")
    sigma, shape = decompose_bandwidth_matrix(matrix)
    # Raises ValueError if the matrix size differs from the feature count.
    Bandwidth(sigma, shape).to_matrix(cloud.points.shape[1])
    return sigma, shape


def _validate_sample_weight(sample_weight: ArrayLike | None, count: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.shape != (count,):
        raise ValueError(f"sample_weight must have shape ({count},), got {weights.shape}.")
    if not np.isfinite(weights).all() or weights.min() < 0 or weights.max() == 0:
        raise ValueError("sample_weight must be finite and non-negative, and the weights must not be all zero.")
    return weights
