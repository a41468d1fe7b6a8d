"""The manual's links lead somewhere, and README.md lists each page."""

import re
import unittest

import support

ROOT = support.TESTS.parent
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```|^    .*?$", "", page.read_text())


def anchors(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and anchor of each link within the project."""
    for path, anchor in re.findall(r"\]\(([^:#)]*)(?:#([^)]*))?\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


class Manual(unittest.TestCase):
    def test_links_and_anchors_hold(self):
        for page in [*ROOT.glob("*.md"), *PAGES]:
            for target, anchor in links(page):
                with self.subTest(page=page.name, target=target.name, anchor=anchor):
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_the_readme_lists_each_page(self):
        self.assertEqual(set(PAGES) - {target for target, _ in links(README)}, set())
