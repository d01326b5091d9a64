"""The `preference` protocol: a user study, in which both participants and items are samples."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from vitruv.errors import SetupError, counted, listing, quoted, suggestion
from vitruv.harness import (
    CROSSED,
    About,
    Case,
    Example,
    Metric,
    Options,
    PaperColumn,
    PaperTable,
    Protocol,
    Record,
    Result,
    Status,
    Trial,
    coverage_metric,
    rate_metric,
)
from vitruv.harness.panels import Panel
from vitruv.protocols.study.layouts.responses import Responses, design_of
from vitruv.protocols.study.preference_example import write_preference_example
from vitruv.protocols.study.preference_parts import Part, bars, chance_tests, parts_of, sentence
from vitruv.protocols.study.preference_study import TIE, PreferenceStudy, Shown, pseudonyms


def _rate(name: str, label: str, meaning: str, **more: Any) -> Metric:
    return rate_metric(name, meaning, reducer=CROSSED, label=label, **more)


DECISIVE = {"on_failure": None, "absent": "no answer is a win or a loss"}
RATES = (
    _rate(
        "preference_rate",
        "Preferred",
        "Wins over scheduled trials. Ties and unanswered trials stay in.",
        tier="main",
        primary=True,
    ),
    _rate("tie_rate", "Tie", "Ties over scheduled trials.", direction=None, headline=True),
    # It falls when answers go missing, so it has no direction.
    _rate("loss_rate", "Other preferred", "Losses over scheduled trials.", direction=None, headline=True),
    _rate(
        "preference_rate_split_ties",
        "Preferred, ties split",
        "Mean over answered trials of 1 for a win and 1/k for a tie among k methods.",
        on_failure=None,
        absent="no trial is answered",
    ),
    _rate(
        "preference_rate_decisive", "Preferred, without ties", "Wins over wins and losses.", headline=True, **DECISIVE
    ),
    _rate(
        "first_position_rate",
        "First shown",
        "Share of wins and losses that chose the first method shown.",
        direction=None,
        tier="diagnostic",
        **DECISIVE,
    ),
    coverage_metric("coverage", "Share of scheduled trials that are answered.", reducer=CROSSED, label="Answered"),
)
USER_STUDY = PaperTable("User study", tuple(PaperColumn(metric.label, metric.name, unit="%") for metric in RATES[:3]))


class Preference(Protocol[Options, Shown]):
    name = "preference"
    version = 2
    title = "A user study's preference rates, with intervals over participants and items"
    layout = """\
GT/manifest.csv      a row per scheduled trial: trial, participant, item, question, shown (methods joined by |)
GT/study.toml        method, primary_question, and optionally excluded, positions, ties and [disclosure]"""
    layouts = (Responses(),)
    catalogue = (
        *RATES,
        _rate(
            "<name>__<question>",
            "By question",
            "Each metric above, for each question.",
            unit="the same",
            direction=None,
        ),
        _rate(
            "<name>__<question>__<opponent>",
            "By opponent",
            "The same over the two-way trials against one opponent.",
            unit="the same",
            direction=None,
        ),
    )
    study_type = PreferenceStudy
    example = Example(write_preference_example)
    about = About(case_noun="trial", paper=(USER_STUDY,))

    study: PreferenceStudy

    def schedule(self) -> Sequence[Case[Shown]]:
        """Each trial that counts, with its participant as the cluster and its item as the group."""
        design, method = design_of(self), self.study.method
        if not design.trials:
            return []
        self._require(design.path, "method", method, set().union(*design.shown))
        self._require(design.path, "primary_question", self.study.primary_question, set(design.questions))
        excluded, everyone = set(self.study.excluded), set(design.participants)
        if unknown := [number for number, name in enumerate(self.study.excluded, start=1) if name not in everyone]:
            self.findings.warnings.append(f"Entry {listing(unknown)} of `excluded` is no participant of {design.path}.")

        included = [at for at, person in enumerate(design.participants) if person not in excluded]
        kept = [at for at in included if method in design.shown[at]]
        if not kept:
            raise SetupError(f"{design.path}: every trial that shows {method} is excluded. Check `excluded`.")
        dropped = {"excluded": len(design.trials) - len(included), "method_not_shown": len(included) - len(kept)}
        self.findings.details["dropped_trials"] = dropped

        numbered, cases = pseudonyms(design.trials, design.participants), []
        for at in kept:
            shown, person = design.shown[at], numbered[design.participants[at]]
            opponent = shown[shown[0] == method] if len(shown) == 2 else ""
            labels = {"question": design.questions[at], "opponent": opponent}
            cases.append(Case(design.cases[at], shown, person, design.items[at], labels, seeds=("0",)))
        return cases

    def _require(self, path: Path, key: str, value: str, found: Collection[str]) -> None:
        if value not in found:
            advice = suggestion(value, found)
            raise SetupError(f"The study's `{key}` is {quoted(value)}, but no row of {path} has it. {advice}")
        if alike := sorted(quoted(name) for name in found if name != value and _letters(name) == _letters(value)):
            self.findings.warnings.append(
                f"{path} also has {listing(alike)}, which does not count as the study's `{key}`, "
                f"{quoted(value)}. If they are the same, spell them alike."
            )

    def score(self, trial: Trial[Shown]) -> Record:
        choice, shown = trial.prediction, trial.case.truth
        if not choice:
            return Record(Status.MISSING, "`choice` is empty")
        if choice != TIE and choice not in shown:
            return Record(Status.INVALID, f"the choice {quoted(choice)} is not one of {listing([*shown, TIE], 20)}")
        win, tie = float(choice == self.study.method), float(choice == TIE)
        values = {"preference_rate": win, "tie_rate": tie, "loss_rate": 1 - win - tie, "coverage": 1.0}
        values["preference_rate_split_ties"] = win + tie / len(shown)
        if not tie:
            values["preference_rate_decisive"], values["first_position_rate"] = win, float(choice == shown[0])
        return Record(values=values)

    def metrics(self, cases: Sequence[Case[Shown]]) -> Sequence[Metric]:
        metrics = [replace(metric, where={"question": self.study.primary_question}) for metric in RATES]
        for part in parts_of(cases):
            for metric in RATES:
                name, label = f"{metric.name}__{part.suffix}", f"{metric.label}: {part}"
                renamed = replace(
                    metric, name=name, label=label, source=metric.name, where=part.where, headline=False, primary=False
                )
                if metric.tier == "main":
                    is_plain = part == Part(self.study.primary_question)
                    renamed = replace(renamed, tier="secondary", headline=not is_plain)
                metrics.append(renamed)
        return metrics

    def finalize(self, results: Sequence[Result[Shown]]) -> None:
        study, details = self.study, self.findings.details
        details["participants"] = len({result.case.cluster for result in results})
        details["items"] = len({result.case.group for result in results})
        details["chance_tests"] = chance_tests(results)
        details["disclosure"] = {key: (text or "").strip() or "not disclosed" for key, text in study.disclosure}
        dropped = details["dropped_trials"]
        self.findings.notes += [
            f"{counted(details['participants'], 'participant')} judged {study.method} on "
            f"{counted(details['items'], 'item')}. The plain names cover the question {study.primary_question}.",
            f"Dropped: {counted(dropped['excluded'], 'trial')} of excluded participants, "
            f"and {dropped['method_not_shown']:,} without {study.method}.",
            *map(sentence, details["chance_tests"]),
            *(
                f"{key.replace('_', ' ').capitalize()}: {text.rstrip('.')}."
                for key, text in details["disclosure"].items()
            ),
        ]

    def overview(self, results: Sequence[Result[Shown]]) -> Sequence[Panel]:
        return bars(results)


def _letters(name: str) -> str:
    """What is left of a name without its letter case, width, spaces and punctuation."""
    return "".join(letter for letter in unicodedata.normalize("NFKC", name).casefold() if letter not in " _-.,:;?!")
