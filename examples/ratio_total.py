"""Predict a population's total from a sample, under the ratio model. The data are simulated."""

import numpy as np

import condbias as cb

rng = np.random.default_rng(2012)
beds = np.ceil(rng.lognormal(5, 0.7, 400))
discharges = 3 * beds + 9 * np.sqrt(beds) * rng.standard_normal(400)
sample = rng.choice(400, 40, replace=False)
discharges[sample[0]] *= 3  # One hospital is truly unusual.

y = np.full(400, np.nan)
y[sample] = discharges[sample]
fit = cb.predict(y, beds, variance=beds)
print(fit)

print(f"\nTrue total        {discharges.sum():,.0f}")
print(f"Prediction        {fit.estimate:,.0f}")
print(f"Robust prediction {fit.robust_estimate():,.0f}")

worst = fit.influence().ranking[0]
print(f"\nHospital {worst} moves the prediction by {fit.influence().bias[worst]:,.0f}.")
print(f"Its frequentist conditional bias is {fit.frequentist_bias(worst):,.0f}.")
print(f"Its Bayesian conditional bias, at a prior mean of 3 a bed, is {fit.conditional_bias(worst, 3):,.0f}.")

print("\nThe prediction under ever firmer priors of 3 a bed")
for variance in (1, 1e-3, 1e-4, 1e-5):
    print(f"{variance:8g}  {cb.predict(y, beds, variance=beds, prior=cb.Prior(3, variance)).estimate:,.0f}")
