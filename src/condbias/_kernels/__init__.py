"""The compiled kernels, in the build that suits this processor.

Every module here is compiled into both `baseline/` and `avx2/`. Importing `condbias._kernels.NAME`, from
Python or through a `cimport`, gives the chosen build's copy.
"""

import os
import sys
from importlib import import_module

AVAILABLE = ("baseline", "avx2") if import_module(f"{__name__}.baseline.cpu").has_avx2() else ("baseline",)
BUILD = os.environ.get("CONDBIAS_KERNELS") or AVAILABLE[-1]
if BUILD not in AVAILABLE:
    raise ImportError(
        f"CONDBIAS_KERNELS is {BUILD!r}, which this processor cannot run. "
        f"Unset it, or choose from: {', '.join(AVAILABLE)}."
    )

# A module comes after those that it cimports.
for _name in (
    "panels",
    "orthants",
    "bivariate",
    "univariate",
    "special",
    "job",
    "figures",
    "sums",
    "bounds",
    "quadrature",
    "posterior",
    "strata",
    "changes",
    "downdates",
    "pairwise",
    "joint",
    "joint_changes",
    "reports",
    "pooled",
    "additive",
    "stratified",
    "cluster",
    "propagation",
    "latent",
    "qr",
    "regression",
    "prediction",
    "regression_deletions",
    "linear",
    "residuals",
    "finishing",
    "subsets",
    "forward",
):
    globals()[_name] = sys.modules[f"{__name__}.{_name}"] = import_module(f"{__name__}.{BUILD}.{_name}")
