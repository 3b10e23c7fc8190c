# SPDX-License-Identifier: GPL-2.0
"""Every link between the pages leads to a file, and to a heading that the file has."""

import re

import pytest

from lab.build import SOURCE

PAGES = [*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """GitHub names a heading by its words in lower case, with hyphens between them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    named = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
    return named | set(re.findall(r'<a id="(.*?)"', prose(page)))


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)(\S+?)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []
