"""What is shown of one `multiid` sample: its image and faces, the photos that it is scored against, and its values."""

from vitruv.formats.files import referenced
from vitruv.formats.images import Photo
from vitruv.harness import Record, Trial
from vitruv.harness.panels import Chart, Panel, Picture, Restricted, Series
from vitruv.protocols.multihuman.multiid.samples import FOLDERS, Sample
from vitruv.protocols.multihuman.multiid.scoring import FACE_METRICS
from vitruv.protocols.multihuman.multiid.setting import Bench, setting_of
from vitruv.protocols.multihuman.preview import face_boxes


def sample_panels(protocol: Bench, trial: Trial[Sample], record: Record) -> list[Panel]:
    sample, setting, options = trial.case.truth, setting_of(protocol), protocol.options
    panels: list[Panel] = []
    if isinstance(trial.prediction, Photo):
        boxes, side = face_boxes(record, len(sample.references)), protocol.context.detail.pixels
        panels.append(Picture.of("The faces that are found", trial.prediction.upright, boxes, side))
        photos = {f"ref {number}": name for number, name in enumerate(sample.references, start=1)}
        root = referenced(options.gt, FOLDERS[options.subset])
        for title, name in (photos | {"target": sample.target}).items():
            panels.append(Restricted(title, referenced(root, name).absolute(), setting.photos[name]))
    series = []
    for name in setting.embedders if record.items.get("sim_ref", 1) else ():
        if shown := [metric for metric in FACE_METRICS if f"{metric}_{name}" in record.values]:
            series.append(Series.of(name, shown, [record.values[f"{metric}_{name}"] for metric in shown]))
    if series:
        panels.append(Chart("By embedder", "bars", "", "value", series))
    return panels
