"""The manual's excerpts, programs and links."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
# A block of code that follows `<!-- PATH -->` is an excerpt of that file.
EXCERPT = re.compile(r"^<!-- (\S+) -->\n```\w*\n(.*?)^```", re.MULTILINE | re.DOTALL)


def test_excerpts_are_in_their_sources():
    excerpts = [
        (page.name, *found) for page in PAGES for found in EXCERPT.findall(page.read_text())
    ]
    assert excerpts
    for page, path, code in excerpts:
        source = "".join((ROOT / path).read_text().split())
        assert "".join(code.split()) in source, f"{path} no longer has, as {page} does:\n{code}"


def test_whole_python_programs_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    blocks = [
        x for page in PAGES for x in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    programs = [block for block in blocks if "import tenon" in block]
    assert programs
    for program in programs:
        exec(program, {})


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for path, heading in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                known = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert heading in known, f"{page.name} links to {path}#{heading}"
