"""Reading a judge's reply: by a strict grammar, and as MultiHuman-Testbench's script does."""

import json
import re
from collections.abc import Mapping, Sequence

import numpy as np

from vitruv.arrays import Floats

Choices = Mapping[str, str]
"""A question's digits, each with its word in lower case, or with none."""

USUAL_CHOICES: Choices = {"0": "no", "9": "yes", "4": "partially"}
CHOICE = re.compile(r"(?<![0-9])([0-9])(?![0-9])(?:\s*\(([^()]*)\))?")
FENCE = re.compile(r"^[ \t]*+(```++|~~~++)[ \t]*+([a-z][\w+-]*+)?[ \t\r]*+$", re.MULTILINE)
SEPARATOR = r"[\s,;]++"


def choices_of(question: str) -> Choices:
    """Those that a question lists after `Choices:`, or else the usual ones.

    >>> choices_of("Is it raining? Choices: 0(No), 9 (Very much), 4.")
    {'0': 'no', '9': 'very much', '4': ''}
    """
    _, is_listed, listed = question.lower().rpartition("choices:")
    found = {digit: word.strip() for digit, word in CHOICE.findall(listed)} if is_listed else {}
    return found or USUAL_CHOICES


def without_reasoning(reply: str | None) -> str:
    """What follows the last `</think>`, in any letter case.

    >>> without_reasoning("<think>No.</THINK>Yes"), without_reasoning(None)
    ('Yes', '')
    """
    return re.split("</think>", reply or "", flags=re.IGNORECASE)[-1]


def read_answers(reply: str | None, choices: Sequence[Choices]) -> list[int] | None:
    """The digit for each question, or None unless the reply gives exactly one for each and nothing else.

    >>> read_answers("<think>0?</think> **Q1:** 9 (Yes), Q2: no.", [USUAL_CHOICES] * 2)
    [9, 0]
    """
    text = FENCE.sub("", without_reasoning(reply).lower())
    text = re.sub(r"[*`]", "", text).strip()
    text = re.sub(r"^answers?:", "", text).strip().removesuffix(".").rstrip()
    if text.startswith(("[", "{")):
        values = _json_values(text, len(choices))
    elif text.isdecimal():
        values = list(text)
    else:
        values = _listed_values(text, choices)
    if values is None or len(values) != len(choices):
        return None
    digits = [_digit(value, own) for value, own in zip(values, choices, strict=True)]
    return None if None in digits else [int(str(digit)) for digit in digits]


def _spellings(digit: str, word: str) -> str:
    if not word:
        return digit
    word = re.escape(word)
    return rf"{digit}[ \t]*+\({word}\)|{word}[ \t]*+\({digit}\)|{digit}|{word}"


def _digit(value: str, choices: Choices) -> str | None:
    return next((digit for digit, word in choices.items() if re.fullmatch(_spellings(digit, word), value)), None)


def _listed_values(text: str, choices: Sequence[Choices]) -> list[str] | None:
    bare = ["({})".format("|".join(_spellings(*choice) for choice in own.items())) for own in choices]
    labelled = [
        rf"(?:{k}(?:[:)]|\.\s)|(?:q|question\s++){k}(?:[:)\s]|\.\s))\s*+{value}" for k, value in enumerate(bare, 1)
    ]
    found = re.fullmatch(SEPARATOR.join(bare), text) or re.fullmatch(SEPARATOR.join(labelled), text)
    return list(found.groups()) if found else None


def _json_values(text: str, count: int) -> list[str] | None:
    try:
        content = json.loads(text, object_pairs_hook=tuple)  # as pairs, so that a repeated key shows
    except (ValueError, RecursionError):
        return None
    if isinstance(content, tuple):
        pairs, numbers = dict(content), range(1, count + 1)
        forms = [[f"{prefix}{number}" for number in numbers] for prefix in ("q", "")]
        keys = next((keys for keys in forms if len(content) == count and pairs.keys() == set(keys)), None)
        if keys:
            content = [pairs[key] for key in keys]
        elif len(content) == 1:
            content = pairs.get("answers")
    if not isinstance(content, list) or not all(type(value) in (int, str) for value in content):
        return None
    return [str(value).strip() for value in content]


def action_scores(reply: str | None, questions: int | Sequence[str]) -> Floats:
    """A judge's reply as one score per question, `(1 + digit) / 10`; all NaN if the reply cannot be read.

    `questions` are their texts, or their number if each has the choices 0 (No), 9 (Yes) and 4 (Partially).

    >>> action_scores("1. 9 2. Partially", 2), action_scores("9 4x9", 3)
    (array([1. , 0.5]), array([nan, nan, nan]))
    """
    choices = list(map(choices_of, questions)) if isinstance(questions, Sequence) else [USUAL_CHOICES] * questions
    digits = read_answers(reply, choices)
    return np.full(len(choices), np.nan) if digits is None else (1 + np.array(digits)) / 10


def action_scores_released(reply: str | None, questions: int) -> Floats:
    """The same as MultiHuman-Testbench's script reads it: the digits with which it starts, and NaN for the rest.

    >>> action_scores_released("1. 9", 2)
    array([0.2, nan])
    """
    digits = re.split("[^0-9]", (reply or "").replace("\n", "")[:questions], maxsplit=1)[0]
    return np.array([(1 + int(digit)) / 10 for digit in digits] + [np.nan] * (questions - len(digits)))
