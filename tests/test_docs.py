import re

import pytest
from documents import PAGES, ROOT, blocks, text_of

import vitruv
from vitruv.harness.contract.registry import protocol_names


@pytest.mark.parametrize("protocol", protocol_names())
def test_a_protocols_page_has_the_sentence_after_which_the_site_puts_its_tables(protocol):
    assert f"\n`vitruv describe {protocol}` prints the files, options and metrics.\n" in text_of(f"docs/{protocol}.md")


@pytest.mark.parametrize("page", PAGES)
def test_every_page_is_linked_and_every_link_leads_somewhere(page):
    assert page == "README.md" or f"({page})" in text_of("README.md")
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text_of(page)):
        assert ((ROOT / page).parent / target).exists()


def test_the_geometry_example_prints_what_its_comments_say(capsys):
    code = blocks("docs/geometry.md", "python")[0]

    exec(code, {})

    promised = [comment.removesuffix("...") for comment in re.findall(r"# (.*)", code)]
    assert [
        line[: len(start)] for line, start in zip(capsys.readouterr().out.splitlines(), promised, strict=True)
    ] == promised


def test_the_citation_names_this_version():
    assert f"\nversion: {vitruv.__version__}\n" in text_of("CITATION.cff")
