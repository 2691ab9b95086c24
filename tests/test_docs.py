"""A block of code that follows `<!-- PATH -->` in the manual is an excerpt of that file."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
EXCERPT = re.compile(r"^<!-- (\S+) -->\n```\w*\n(.*?)^```", re.MULTILINE | re.DOTALL)


def test_excerpts_are_in_their_sources():
    excerpts = [
        (page.name, *found)
        for page in (ROOT / "docs").glob("*.md")
        for found in EXCERPT.findall(page.read_text())
    ]
    assert excerpts
    for page, path, code in excerpts:
        source = "".join((ROOT / path).read_text().split())
        assert "".join(code.split()) in source, f"{path} no longer has, as {page} does:\n{code}"
