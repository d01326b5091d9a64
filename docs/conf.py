"""The manual's site. `make docs` builds it."""

import re

from pygments.lexers.special import TextLexer

import vitruv
from vitruv.harness.contract.registry import find_protocol
from vitruv.report.describe import describe_markdown

project, release = "vitruv", vitruv.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme, html_title, html_show_copyright = "furo", "vitruv", False
myst_heading_anchors = 3
default_role = "literal"
autodoc_member_order, autodoc_typehints = "bysource", "none"
autodoc_mock_imports = ["diffusers", "torch", "transformers"]

GENERATED = re.compile(r"^`vitruv describe ([\w-]+)` prints the files, options and metrics\.$", re.MULTILINE)


def insert_declarations(app, page, source):
    """A protocol's tables come from its declaration, after the sentence that says how to print them."""
    source[0] = GENERATED.sub(lambda found: f"{found[0]}\n\n{describe_markdown(find_protocol(found[1]))}", source[0])


def setup(app):
    app.add_lexer("csv", TextLexer)
    app.connect("source-read", insert_declarations)
