# SPDX-License-Identifier: GPL-2.0
"""What the property tests share."""

from hypothesis import HealthCheck, configuration, settings
from hypothesis import strategies as st

from lab import build

configuration.set_hypothesis_home_dir(build.BUILD / "hypothesis")

TUNABLES = {"budget_kb": (16, 2**20), "deadline_ms": (0, 10000), "dontneed_max_kb": (4, 2**20)}


def examples(count):
    """Each run draws new ones. All examples of a test share its fixtures."""
    return settings(max_examples=count, deadline=None, suppress_health_check=list(HealthCheck))


def near(*edges):
    """Numbers at and around these edges, and where 32 or 64 bits would wrap onto them."""
    return st.builds(
        lambda edge, step, wrap: edge + step + wrap,
        st.sampled_from(edges),
        st.integers(-1, 1),
        st.sampled_from([0, 0, 0, 2**32, 2**64]),
    )


@st.composite
def damaged(draw, texts):
    """Bytes with a short piece replaced."""
    text = draw(texts)
    start = draw(st.integers(0, len(text)))
    likely = st.sampled_from([bytes([byte]) for byte in b"\0\n\r\t /.#=\"'-+0\xff"])
    piece = draw(likely | st.binary(max_size=3))
    return text[:start] + piece + text[start + draw(st.integers(0, 3)) :]
