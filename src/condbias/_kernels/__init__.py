"""The compiled kernels, in the build that suits this processor.

Every module here is compiled into both `baseline/` and `avx2/`. The chosen folder joins this package's path,
so importing `condbias._kernels.NAME`, from Python or through a `cimport`, gives that build's copy.
"""

import os
from importlib import import_module

_cpu = import_module(f"{__name__}.baseline.cpu")
AVAILABLE = ("baseline", "avx2") if _cpu.has_avx2() else ("baseline",)
BUILD = os.environ.get("CONDBIAS_KERNELS") or AVAILABLE[-1]
if BUILD not in AVAILABLE:
    raise ImportError(
        f"CONDBIAS_KERNELS is {BUILD!r}, which this processor cannot run. "
        f"Unset it, or choose from: {', '.join(AVAILABLE)}."
    )

# An editable install keeps the builds away from this file, so they are found from the module just loaded.
__path__.append(os.path.join(os.path.dirname(os.path.dirname(str(_cpu.__file__))), BUILD))
