"""Closed forms in vectorised NumPy and SciPy. They check no input and guard against no cancellation."""

import numpy as np
from scipy.special import erfcx, ndtr, owens_t

ROOT_TWO_PI = np.sqrt(2 * np.pi)


def density(x):
    return np.exp(-0.5 * x * x) / ROOT_TWO_PI


def orthant(h, k, rho):
    root = np.sqrt(1 - rho * rho)
    tails = 0.5 * (ndtr(-h) + ndtr(-k) - (h * k < 0))
    return tails - owens_t(h, (k / h - rho) / root) - owens_t(k, (h / k - rho) / root)


def hazard(a):
    return np.sqrt(2 / np.pi) / erfcx(a * np.sqrt(0.5))


def half_line_moments(a):
    mean = hazard(a)
    return mean, 1 + mean * (a - mean)


def interval_moments(a, b):
    mass = ndtr(b) - ndtr(a)
    at_a, at_b = density(a) / mass, density(b) / mass
    mean = at_a - at_b
    return mean, 1 + a * at_a - b * at_b - mean * mean


def orthant_integrals(h, k, rho):
    """The probability, and the integrals of x, y, x², y² and xy (Tallis 1961)."""
    mass, root, at_h = orthant(h, k, rho), np.sqrt(1 - rho * rho), density(h)
    beyond = (k - rho * h) / root
    first, second = at_h * ndtr(-beyond), density(k) * ndtr((rho * k - h) / root)
    corner, h_first, k_second = root * at_h * density(beyond), h * first, k * second
    return (
        mass,
        first + rho * second,
        second + rho * first,
        mass + h_first + rho * (rho * k_second + corner),
        mass + k_second + rho * (rho * h_first + corner),
        rho * (mass + h_first + k_second) + corner,
    )


def central(mass, *integrals):
    x, y, xx, yy, xy = (integral / mass for integral in integrals)
    return x, y, xx - x * x, yy - y * y, xy - x * y


def orthant_moments(h, k, rho):
    return central(*orthant_integrals(h, k, rho))


def rectangle_moments(h, h_upper, k, k_upper, rho):
    corners = [orthant_integrals(a, b, rho) for a in (h, h_upper) for b in (k, k_upper)]
    return central(
        *(first - second - third + fourth for first, second, third, fourth in zip(*corners, strict=True))
    )


def dot(left, right):
    return np.einsum("...i,...i->...", left, right)[..., None]


def weighted_mean(value, error):
    weight = 1 / (error * error)
    total = weight.sum(axis=-1, keepdims=True)
    return dot(value, weight) / total, weight, total


def mean_biases(value, error):
    mean, weight, total = weighted_mean(value, error)
    return (value - mean) * (weight / (total - weight))


def mean_deletions(value, error):
    """The bias and standard error of every deletion."""
    mean, weight, total = weighted_mean(value, error)
    residual = value - mean
    pull, variance = residual * weight, 1 / (total - weight)
    bias, chi2 = pull * variance, dot(pull, residual)
    residual *= bias
    residual *= -total / (value.shape[-1] - 2)
    residual += chi2 / (value.shape[-1] - 2)
    np.maximum(residual, 1, out=residual)
    residual *= variance
    return bias, np.sqrt(residual, out=residual)


def pairwise_biases(value, error, lower, group):
    """For replicates that share their errors and their pattern of lower bounds."""
    weight, bounded = error**-2.0, np.isnan(value[0])
    exact_weight, members = np.where(bounded, 0, weight), np.eye(group.max() + 1)[group]
    information, y = exact_weight @ members, np.where(bounded, 0, value)
    means = y @ (members * exact_weight[:, None] / information)
    residual = y - means[:, group]
    fall = residual * (exact_weight / (information[group] - exact_weight))
    rss, dof = dot(residual * exact_weight, residual), (~bounded).sum() - len(information)
    # The last column deletes nothing.
    fall, dropped = np.pad(fall, ((0, 0), (0, 1))), np.append(exact_weight, 0)
    drop = fall * np.pad(residual * information[group], ((0, 0), (0, 1)))
    sigma = np.sqrt((rss - drop) / (dof - (dropped > 0)))
    total = dot(y, exact_weight) - np.pad(y * exact_weight, ((0, 0), (0, 1)))
    for j in np.flatnonzero(bounded):
        same = np.append(group == group[j], False)
        mean = means[:, group[j], None] - fall * same
        deviation = sigma * np.sqrt(error[j] ** 2 + 1 / (information[group[j]] - dropped * same))
        predicted = mean + deviation * hazard((lower[..., j, None] - mean) / deviation)
        predicted[:, j] = 0
        total += weight[j] * predicted
    estimates = total / (weight.sum() - np.append(weight, 0))
    return estimates[:, -1:] - estimates[:, :-1]


def set_biases(value, error, sets):
    mean, weight, total = weighted_mean(value, error)
    _, first, codes = np.unique(sets, return_index=True, return_inverse=True)
    bias = np.bincount(codes, weight * (value - mean)) / (total - np.bincount(codes, weight))
    return bias[first.argsort()]


def deletion_path(value, error, steps):
    """The estimate and standard error at each step."""
    mean, weight, total = weighted_mean(value, error)
    residual = value - mean
    removed = np.argsort(-np.abs(residual * weight / (total - weight)), axis=-1)[..., :steps]
    gone, moved = (np.take_along_axis(array, removed, -1) for array in (weight, residual))
    left, pull = total - gone.cumsum(-1), (gone * moved).cumsum(-1)
    chi2 = dot(weight * residual, residual) - (gone * moved**2).cumsum(-1) - pull**2 / left
    return mean - pull / left, np.sqrt(np.maximum(chi2 / (value.shape[-1] - 2 - np.arange(steps)), 1) / left)


def worst_set_bias(value, error, k):
    """Dinkelbach's iteration, in both directions."""
    mean, weight, total = weighted_mean(value, error)
    residual, biases = value - mean, []
    weight = np.broadcast_to(weight, value.shape)
    for sign in (1, -1):
        shift = np.zeros_like(mean)
        while True:
            chosen = np.argpartition(weight * (-sign * residual - shift), k, axis=-1)[..., :k]
            gone, moved = (np.take_along_axis(array, chosen, -1) for array in (weight, residual))
            better = sign * dot(gone, moved) / (total - gone.sum(axis=-1, keepdims=True))
            if np.all(better <= shift * (1 + 1e-12)):
                break
            shift = better
        biases.append(shift[..., 0])
    return np.where(biases[0] > biases[1], biases[0], -biases[1])


def forward_estimate(value, error):
    """The last estimate of a forward search from the median."""
    weight, centre = error**-2.0, np.median(value)
    for size in range(2, len(value)):
        distance = weight * (value - centre) ** 2
        inside = np.argpartition(distance, size)[:size]
        centre = np.average(value[inside], weights=weight[inside])
    return np.average(value, weights=weight)


def largest_measures(error, replicates, rng):
    """The bootstrap of the largest Q/σ."""
    value = rng.standard_normal((replicates, len(error))) * error
    mean, weight, total = weighted_mean(value, error)
    value -= mean
    sigma = np.sqrt(dot(value * weight, value)[:, 0] / (len(error) - 1))
    return np.sort(np.abs(value * (weight / (total - weight))).max(axis=1) / sigma)


def mandel_paule(value, error, kept=None):
    """By Newton's method. `kept` is an array of 0 and 1 that broadcasts against the values."""
    variance, kept = error * error, np.ones(value.shape[-1]) if kept is None else kept
    dof, extra = kept.sum(axis=-1, keepdims=True) - 1, 0.0
    while True:
        weight = kept / (variance + extra)
        mean = dot(weight, value) / weight.sum(axis=-1, keepdims=True)
        residual = value - mean
        pull = residual * weight
        chi2 = dot(pull, residual)
        if np.all(chi2 <= dof * (1 + 1e-10)):
            return mean[..., 0]
        extra = extra + np.maximum(chi2 - dof, 0) * chi2 / (dof * dot(pull, pull))


def radiocarbon_biases(age, error):
    fraction = np.exp(age / -8033)
    mean, weight, total = weighted_mean(fraction, fraction * error)
    return 8033 * np.log1p((mean - fraction) * (weight / (total - weight)) / mean)


def gapped_biases(value, error):
    """With NaN for each missing result."""
    present = ~np.isnan(value)
    value, weight = np.where(present, value, 0), present / (error * error)
    total = weight.sum(axis=-1, keepdims=True)
    return (value - dot(value, weight) / total) * (weight / (total - weight))


def shared_set_biases(value, error, sets):
    """For replicates that share their errors. The sets are numbered in order."""
    weight = error**-2.0
    members = np.eye(sets.max() + 1)[sets] * weight[:, None]
    residual = value - (value @ weight / weight.sum())[:, None]
    return residual @ (members / (weight.sum() - members.sum(axis=0)))


def consensus(value, error):
    """The estimate and its standard error."""
    mean, weight, total = weighted_mean(value, error)
    residual = value - mean
    scatter = dot(residual * weight, residual) / (value.shape[-1] - 1)
    return mean[..., 0], np.sqrt(np.maximum(scatter, 1) / total)[..., 0]


def studentized_residuals(value, error):
    mean, weight, total = weighted_mean(value, error)
    residual = value - mean
    scaled = residual * np.sqrt(weight * total / (total - weight))
    return scaled / np.sqrt((dot(residual * weight, residual) - scaled * scaled) / (value.shape[-1] - 2))


def zeta_scores(value, error):
    bias, std_error = mean_deletions(value, error)
    return (value - weighted_mean(value, error)[0] + bias) / np.sqrt(error * error + std_error * std_error)
