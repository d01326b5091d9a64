"""What a `multiid` run is given beside its predictions: its embedders, and the faces of the bench's photos."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from vitruv.arrays import Floats
from vitruv.cache import Cache
from vitruv.digest import digest
from vitruv.harness import Case, Protocol
from vitruv.protocols.multihuman.multiid.options import MultiIdOptions
from vitruv.protocols.multihuman.multiid.samples import Sample

Bench = Protocol[MultiIdOptions, Sample]


@dataclass(frozen=True)
class People:
    """A sample's real faces, under one embedder."""

    references: tuple[Floats | None, ...]
    """None for one that has no face."""
    target: Floats
    """(T, D)."""

    @property
    def has_references(self) -> bool:
        return all(reference is not None for reference in self.references)


Everybody = Mapping[str, Mapping[str, People]]
"""By sample, then by embedder."""


@dataclass
class Setting:
    """The layout in use fills it in at its set-up."""

    embedders: list[str] = field(default_factory=list)
    lacks: dict[str, str] = field(default_factory=dict)
    """Why the run has no `references`, `clip_i` or `clip_t`."""
    provenance: dict[str, str] = field(default_factory=dict)
    """What made the features: the hashes of the models."""
    photos: dict[str, str] = field(default_factory=dict)
    """The hash of each of the bench's photos, by its path there, where that is known."""
    people: Callable[[], Everybody] = dict

    def sign(self, protocol: Bench, cases: Sequence[Case[Sample]]) -> None:
        fields = dict(self.provenance)
        if self.photos:
            names = [(*case.truth.references, case.truth.target) for case in cases]
            fields["references"] = digest([[self.photos[name] for name in own] for own in names])
        elif "references" not in self.lacks:
            fields["references"] = digest([self.people()[case.id] for case in cases])
        if "clip_i" in self.lacks and "clip_t" in self.lacks:
            fields.pop("clip", None)
        protocol.findings.details |= fields | {"subset": protocol.options.subset, "embedders": self.embedders}
        protocol.findings.signature |= {key: value[:12] for key, value in fields.items()}
        if "detector" in self.provenance:
            protocol.findings.notes.append(
                "Figures from images do not compare with published ones: the authors use other detectors and embedders."
            )


def setting_of(protocol: Bench) -> Setting:
    return protocol.context.resource("setting", Setting)()


def photo_cache(protocol: Bench, role: str) -> Cache:
    """`role` is `reference` or `target`, which are looked at differently."""
    models = {key: value for key, value in setting_of(protocol).provenance.items() if key != "clip"}
    return Cache.of("references", protocol.name, protocol.version, role, models)


def people_of(
    cases: Sequence[Case[Sample]],
    embedders: Sequence[str],
    references: Mapping[str, Sequence[Floats]],
    targets: Mapping[str, Sequence[Floats]],
) -> Everybody:
    """From the faces of each photo, by its path and then by the embedder's position."""

    def people(sample: Sample, position: int) -> People:
        faces = (references[name][position] for name in sample.references)
        return People(tuple(own[0] if len(own) else None for own in faces), targets[sample.target][position])

    return {case.id: {name: people(case.truth, k) for k, name in enumerate(embedders)} for case in cases}
