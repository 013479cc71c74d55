"""Every link, anchor and mention of a page leads somewhere."""

import re

from manual.pages import FENCE, ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("config/*.md"), *ROOT.glob("docs/**/*.md")]
_SOURCES = ("adaptiseq_wf", "bench", "config", "rules", "tests", "workflow", ".ci")


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def links(page):
    """The file and anchor of each link within the repository."""
    for target in re.findall(r"\]\((?!https?:)([^)]*)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def exists(path, anchor=""):
    if not (anchor and path.exists()):
        return path.exists()
    headings = re.findall(r"(?m)^#+ (.*)", prose(path).lower())
    return anchor in {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings():
    found = [(page.name, *link) for page in PAGES for link in links(page)]
    assert len(found) > 100
    assert [link for link in found if not exists(*link[1:])] == []


def test_the_readme_links_to_every_page():
    linked = {path for path, _ in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/**/*.md")) - linked == set()


def test_pages_that_the_code_names_exist():
    files = [ROOT / "pyproject.toml", ROOT / "Makefile"]
    files += (path for folder in _SOURCES for path in (ROOT / folder).rglob("*") if path.is_file())
    named = {
        (file.name, *mention)
        for file in files
        if file.suffix != ".pyc"
        for mention in re.findall(r"\b(docs/[\w/-]+\.md)#?([\w-]*)", file.read_text("latin-1"))
    }
    assert named
    assert [one for one in named if not exists(ROOT / one[1], one[2])] == []


def test_source_files_that_the_pages_name_exist():
    named = {
        path
        for page in PAGES
        if page.name != "CHANGELOG.md"
        for path in re.findall(r"`(\w+/[\w/]+\.py)`", prose(page))
    }
    assert named
    package = ROOT / "adaptiseq_wf"
    assert [path for path in named if not (exists(ROOT / path) or exists(package / path))] == []
