"""The `separation` method: grow a mixture by splitting one component at a time.

A split may divide a cluster, and concentrated outliers may get their own component. So splitting continues past k while
the score improves. The extra components are then merged or, if they fit within the noise bound, treated as outliers.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from .mixture import Mixture, Sample, remove_component
from .rounding import Moments
from .slicing import partition_into_slabs
from .splitting import SelectionSolver, best_split

_MAX_EXTRA_COMPONENTS = 4
# If clusters are missing and no split improves the score, retry on at most this many new subsamples.
_MAX_RETRIES = 2
# With few points per cluster, but enough to fit one, the likelihood has many local maxima: repeat the search.
_SMALL_SAMPLE_RUNS = 4
# A cached split is reused until this fraction of its points has changed.
_MAX_CHANGED_FRACTION = 0.1


class Peeling:
    """`run` returns a mixture whose k heaviest components are the clusters."""

    def __init__(self, sample: Sample, k: int, relax: SelectionSolver, rng: np.random.Generator) -> None:
        self.sample, self.k, self.relax, self.rng = sample, k, relax, rng
        self.moments: list[Moments] = []
        self._split_cache: list[tuple[np.ndarray, np.ndarray]] = []
        n, d = sample.points.shape
        # About twice what a further Gaussian gains by chance. Repeated points multiply that gain.
        repetition = n / len(np.unique(sample.points, axis=0))
        self._component_penalty = repetition * ((d + 1) * (d + 2) / 8 * np.log(n) + 8)

    def run(self, kept: np.ndarray, on_progress: Callable[[float], object]) -> Mixture:
        """Start from one Gaussian on the `kept` points."""
        n, d = self.sample.points.shape
        runs = _SMALL_SAMPLE_RUNS if 3 * d <= n / self.k < d * d else 1
        mixtures = []
        for run in range(runs):
            self._split_cache.clear()
            for step, mixture in enumerate(self._grow_and_merge(self.sample.fit_single_gaussian(kept)), 1):
                if mixture.is_admissible(self.k, self.sample.max_outlier_count):
                    mixtures.append(mixture)
                on_progress((run + min(step / (self.k + 2), 0.95)) / runs)
        return max(mixtures, key=self._compute_score)

    def _grow_and_merge(self, mixture: Mixture) -> Iterator[Mixture]:
        """Yield each mixture while growing `mixture` past k components, and then while merging back to k."""
        retries = _MAX_RETRIES
        while mixture.component_count < self.k + _MAX_EXTRA_COMPONENTS:
            grown = self._fit_best_start(self._generate_split_starts(mixture))
            lacks_clusters = (mixture.gaussians.counts > self.sample.max_outlier_count).sum() < self.k
            if lacks_clusters and self._compute_score(grown) <= self._compute_score(mixture):
                grown = self._fit_best_start([grown.responsibilities, *self._generate_slab_starts(mixture)])
            improves = self._compute_score(grown) > self._compute_score(mixture)
            if lacks_clusters and retries and not improves:
                retries -= 1
                self._split_cache.clear()
                continue
            mixture = grown
            yield mixture
            if not improves and mixture.component_count > self.k:
                break
        while mixture.component_count > self.k:
            mixture = remove_component(self.sample, mixture)
            yield mixture

    def _compute_score(self, mixture: Mixture) -> float:
        return mixture.log_likelihood - self._component_penalty * mixture.component_count

    def _fit_best_start(self, starts: Iterable[np.ndarray]) -> Mixture:
        trials = (self.sample.run_em(responsibilities, steps=5) for responsibilities in starts)
        return self.sample.run_em(max(trials, key=self._compute_score).responsibilities)

    def _generate_split_starts(self, mixture: Mixture) -> Iterator[np.ndarray]:
        """Yield responsibilities with one component split, or the background, which may contain a whole cluster."""
        assignments, background = mixture.responsibilities.argmax(axis=0), mixture.component_count
        for j in range(mixture.component_count):
            yield mixture.split_component(j, self._get_split(assignments == j))
        in_background = assignments == background
        if in_background.sum() > self.sample.points.shape[1]:
            density = self.sample.background
            yield mixture.split_component(background, density >= np.median(density[in_background]))
            if in_background.sum() > self.sample.max_outlier_count:
                fraction = self._get_split(in_background)
                yield mixture.split_component(background, fraction)
                yield mixture.split_component(background, 1 - fraction)

    def _generate_slab_starts(self, mixture: Mixture) -> Iterator[np.ndarray]:
        """Yield responsibilities with one component cut into slabs, starting from the directions to the other means."""
        assignments, gaussians = mixture.responsibilities.argmax(axis=0), mixture.gaussians
        for j in range(mixture.component_count):
            members = assignments == j
            if members.sum() <= max(self.sample.max_outlier_count, self.sample.points.shape[1]):
                continue
            mean_differences = np.delete(gaussians.means - gaussians.means[j], j, axis=0)
            initial_directions = np.linalg.solve(gaussians.covariances[j], mean_differences.T).T
            points = self.sample.points[members]
            for slab_count in (3, 4):
                parts = np.full((slab_count, len(members)), 1 / slab_count)
                parts[:, members] = partition_into_slabs(points, slab_count, initial_directions, self.rng)
                yield np.vstack([parts * mixture.responsibilities[j], np.delete(mixture.responsibilities, j, axis=0)])

    def _get_split(self, members: np.ndarray) -> np.ndarray:
        """Return each point's responsibility for one side of the best split of `members`, with caching."""
        for cached_members, fraction in self._split_cache:
            if (cached_members ^ members).sum() <= _MAX_CHANGED_FRACTION * members.sum():
                return fraction
        fraction = np.full(len(members), 0.5)
        if members.any() and (split := best_split(self.sample.points[members], self.relax, self.rng)):
            self.moments += [moments.remap_rows(np.flatnonzero(members)) for moments in split.moments]
            fraction[members] = split.responsibilities
        self._split_cache.append((members, fraction))
        return fraction
