import re
from pathlib import Path

import pytest

from helm_adopt.model.findings import Code
from helm_adopt.model.plan import Outcome

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def test_every_finding_and_outcome_is_explained():
    rows = re.findall(r"^\| `([a-z][a-z-]+)` \|", (ROOT / "docs/findings.md").read_text(), re.MULTILINE)
    formats = (ROOT / "docs/ci.md").read_text()

    assert sorted(rows) == sorted(code.value for code in Code)
    assert [word for outcome in Outcome for word in outcome.value if f"`{word}`" not in formats] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / name if name else page).read_text(), re.MULTILINE)
        assert anchor in ["", *(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)]
