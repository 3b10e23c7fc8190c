# SPDX-License-Identifier: GPL-2.0
"""No test repeats a step in silence: pytest lists each retry among its warnings."""

import warnings


class Retry(UserWarning):
    pass


def tries(most, why):
    """Loop over this, and leave the loop on success. `why` is printed before each retry."""
    for number in range(1, most + 1):
        if number > 1:
            warnings.warn(f"try {number} of {most}: {why}", Retry, stacklevel=2)
        yield number
