import re
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", "CONTRIBUTING.md"]
PAGES += [f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")) if path.name != "index.md"]


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def fenced(page):
    """Each block's language and text, in order."""
    found = re.findall(r"^( *)```(\S*)\n(.*?)^\1```", text_of(page), re.MULTILINE | re.DOTALL)
    return [(language, dedent(text) if indent else text) for indent, language, text in found]


def blocks(page, language):
    return [text for own, text in fenced(page) if own == language]
