"""`python -m condbias` runs the command line."""

import sys

from condbias.cli import main

sys.exit(main())
