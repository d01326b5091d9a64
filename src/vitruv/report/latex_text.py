"""Any text as LaTeX that sets it as it is, and how wide it will be."""

import re
import unicodedata

from vitruv.report.grids import one_line

COMMANDS = {
    **{char: f"\\{char}" for char in "_&%#${}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after \\ or a rule, LaTeX would take them for its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "\N{MINUS SIGN}": "$-$",
    "±": r"$\pm$",
    "→": r"$\rightarrow$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
}
KNOWN_TO_LATEX = "ßæœøłÆŒØŁ°²³µ§†‡—“”\xd7\u2013\u2018\u2019"
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
GREEK = re.compile(
    r"GREEK (?:SMALL LETTER (?!OMICRON)(\w+)|CAPITAL LETTER (GAMMA|DELTA|THETA|LAMDA|XI|PI|SIGMA|PHI|PSI|OMEGA))"
)
PIECE = re.compile(r"[^ _|/]{1,12}[_|/]?|.", re.DOTALL)
LONGEST_WORD = 14
EMS = {
    **dict.fromkeys("ijlf.,:;!'[]| ", 0.32),
    **dict.fromkeys("rst()-I", 0.4),
    **dict.fromkeys("mw%&#<>+=@±\N{MINUS SIGN}", 0.85),
    **dict.fromkeys("MW→—", 1.05),
}
"""The widths that are far from the usual, in Computer Modern. Times, which most papers use, is narrower."""


def latex_text(text: str) -> str:
    r"""Text that pdfLaTeX sets as it is. A character that its default fonts lack is named by its code.

    >>> print(latex_text("a_b & 5% #1, é β 中"))
    a\_b \& 5\% \#1, \'{e} $\beta$ (U+4E2D)
    """
    return "".join(map(_character, unicodedata.normalize("NFC", one_line(text)))).replace("--", "-{}-")


def _character(char: str) -> str:
    if char in COMMANDS or char.isascii() or char in KNOWN_TO_LATEX:
        return COMMANDS.get(char, char)
    parts = unicodedata.normalize("NFD", char)
    if parts[0].isalpha() and parts[0].isascii() and parts[1:] in ACCENTS:
        return f"\\{ACCENTS[parts[1:]]}{{{parts[0]}}}"
    if greek := GREEK.fullmatch(unicodedata.name(char, "")):
        return f"$\\{greek[1].lower() if greek[1] else greek[2].title()}$".replace("amda", "ambda")
    return f"(U+{ord(char):04X})"


def breakable(text: str) -> str:
    r"""`latex_text` for a paragraph, in which a long name or signature may be broken.

    >>> print(breakable("so, hand_object_contact"))
    so, hand\_\allowbreak{}object\_\allowbreak{}contact
    """
    words = unicodedata.normalize("NFC", one_line(text)).split(" ")
    return " ".join(r"\allowbreak{}".join(map(latex_text, _pieces(word))) for word in words)


def _pieces(word: str) -> list[str]:
    if len(word) > LONGEST_WORD:
        return [part for piece in PIECE.findall(word) for part in ([piece] if ems(piece) < 7 else piece)]
    return [word] if ems(word) < 8 else list(word)


def ems(text: str) -> float:
    """A little more than its width, in units of the font's size."""
    return sum(map(_ems, text))


def _ems(char: str) -> float:
    if char in EMS:
        return EMS[char]
    if not char.isascii() and (printed := _character(char)).startswith("(U+"):
        return ems(printed)
    return 0.78 if char.isupper() else 0.53
