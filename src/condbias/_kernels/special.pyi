import numpy as np

orthant: np.ufunc
log_orthant: np.ufunc
truncated_moments: np.ufunc
bivariate_moments: np.ufunc
