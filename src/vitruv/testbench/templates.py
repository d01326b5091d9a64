"""Templates, and the prompts and questions that follow from them without a model."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from vitruv.bench import CHOICES, tag
from vitruv.errors import in_words, listing, quoted
from vitruv.formats.tables import column_key
from vitruv.formats.text import read_toml
from vitruv.harness.contract.settings import Settings
from vitruv.testbench.legend import Phrase
from vitruv.testbench.outputs import toml_value

BUILT_IN = Path(__file__).with_name("templates.toml")
SIMPLE_SIZES, COMPLEX_SIZES = range(1, 6), range(2, 6)
NUMBERS = ("no", "one", "two", "three", "four", "five")
PERSONS = {
    1: ["The person"],
    2: ["The person on the left", "The person on the right"],
    3: ["The person on the left", "The person in the middle", "The person on the right"],
    4: ["The first person", "The second person", "The third person", "The fourth person"],
    5: ["The first person", "The second person", "The third person", "The fourth person", "The fifth person"],
}


def _without_tags(text: str) -> str:
    if re.search(r"</?img>|<\||\|>", text):
        raise ValueError("it holds an image tag, and those are added for you")
    return text


Words = Annotated[Phrase, AfterValidator(_without_tags)]
Clause = Annotated[Words, AfterValidator(lambda text: text.rstrip(".") or text)]


@dataclass(frozen=True)
class Scene:
    """A template written out for a number of people."""

    template: str
    split: str
    people: int
    prompt: str
    omnigen_prompt: str
    questions: list[str]


class Action(Settings):
    singular: Clause
    plural: Clause

    def of(self, count: int) -> str:
        return self.singular if count == 1 else self.plural


class Simple(Action):
    name: Phrase
    scene: Clause

    def written_out(self, people: int, style: str) -> Scene:
        prompt = f"{_heads(people).capitalize()} {self.of(people)} {self.scene}. {style}".strip()
        tags = " ".join(f"{person} is {tag(number)}." for number, person in enumerate(PERSONS[people], start=1))
        asked = {1: "Is the person", 2: "Are both people"}.get(people, "Are all the people")
        question = f"{asked} in this image {self.of(people)}?{CHOICES}"
        return Scene(self.name, "simple", people, prompt, f"{prompt} {tags}", [question])


class Role(Action):
    counts: list[Annotated[int, Field(ge=0, strict=True)]] = Field(min_length=4, max_length=4)
    """How many have this role among 2, 3, 4 and 5 people."""


class Complex(Settings):
    name: Phrase
    scene: Clause
    roles: list[Role] = Field(min_length=2, max_length=10)

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        for people, counts in zip(COMPLEX_SIZES, zip(*(role.counts for role in self.roles), strict=True), strict=True):
            if sum(counts) != people or people in counts:
                raise ValueError(
                    f"in {quoted(self.name)}, the `counts` for {people} people are {listing(counts, 10)}. "
                    f"They should add up to {people}, over two roles or more"
                )
        return self

    def written_out(self, people: int, style: str) -> Scene:
        numbers, plain, tagged, questions = itertools.count(1), [], [], []
        for role in self.roles:
            if count := role.counts[COMPLEX_SIZES.index(people)]:
                verb, tags = "is" if count == 1 else "are", in_words([tag(next(numbers)) for _ in range(count)])
                plain.append(f"{_heads(count)} {verb} {role.of(count)}")
                tagged.append(f"{_heads(count)} ({tags}) {verb} {role.of(count)}")
                questions.append(f"{verb.capitalize()} {_heads(count)} in this image {role.of(count)}?{CHOICES}")
        prompt, with_tags = (
            f"{_heads(people).capitalize()} {self.scene}: {in_words(clauses)}. {style}".strip()
            for clauses in (plain, tagged)
        )
        return Scene(self.name, "complex", people, prompt, with_tags, questions)


class Templates(Settings):
    style: Annotated[str, AfterValidator(lambda text: _without_tags(" ".join(text.split())))] = ""
    simple: list[Simple] = Field(default_factory=list)
    complex: list[Complex] = Field(default_factory=list)

    @classmethod
    def read(cls, path: Path | None) -> "Templates":
        return read_toml(path or BUILT_IN, cls)

    @model_validator(mode="after")
    def _nothing_repeats(self) -> Self:
        names = Counter(column_key(template.name) for kind in (self.simple, self.complex) for template in kind)
        if repeated := [quoted(name) for name, count in names.items() if count > 1]:
            raise ValueError(f"several templates have the name {listing(repeated)}. Rename them")
        firsts: dict[str, str] = {}
        for scene in self.scenes():
            if (first := firsts.setdefault(scene.prompt.casefold(), scene.template)) != scene.template:
                raise ValueError(f"{quoted(first)} and {quoted(scene.template)} make the same prompt. Remove one")
        return self

    def scenes(self) -> Iterator[Scene]:
        """In the official order: simple first, and within a split by the number of people."""
        for templates, sizes in ((self.simple, SIMPLE_SIZES), (self.complex, COMPLEX_SIZES)):
            yield from (template.written_out(people, self.style) for people in sizes for template in templates)

    def as_toml(self) -> str:
        def pairs(content: Settings, *keys: str) -> list[str]:
            return [f"{key} = {toml_value(getattr(content, key))}" for key in keys]

        lines = pairs(self, "style")
        for simple in self.simple:
            lines += ["", "[[simple]]", *pairs(simple, "name", "scene", "singular", "plural")]
        for mixed in self.complex:
            roles = [f"    {{ {', '.join(pairs(role, *Role.model_fields))} }}," for role in mixed.roles]
            lines += ["", "[[complex]]", *pairs(mixed, "name", "scene"), "roles = [", *roles, "]"]
        return "\n".join(lines) + "\n"


def _heads(count: int) -> str:
    return f"{NUMBERS[count]} {'person' if count == 1 else 'people'}"
