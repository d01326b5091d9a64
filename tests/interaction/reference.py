"""The protocol by brute force: in the world frame, a frame and a label at a time, and with none of vitruv's code."""

from collections import defaultdict
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation


def distances(points, triangles):
    """From each point to the nearest triangle."""
    a, b, c = (triangles[None, :, k] for k in range(3))
    p, found = points[:, None], []
    for start, end in ((a, b), (b, c), (c, a)):
        along = np.clip(((p - start) * (end - start)).sum(-1) / ((end - start) ** 2).sum(-1), 0, 1)
        found.append(np.linalg.norm(p - start - along[..., None] * (end - start), axis=-1))
    normal = np.cross(b - a, c - a)
    basis = np.stack([b - a, c - a, normal / np.linalg.norm(normal, axis=-1, keepdims=True)], axis=-1)
    u, v, height = np.moveaxis((np.linalg.inv(basis) @ (p - a)[..., None])[..., 0], -1, 0)
    return np.min([*found, np.where((u >= 0) & (v >= 0) & (u + v <= 1), np.abs(height), np.inf)], axis=(0, 2))


def is_inside(points, triangles):
    """By the solid angle of Van Oosterom and Strackee."""
    a, b, c = (triangles[None, :, k] - points[:, None] for k in range(3))
    la, lb, lc = (np.linalg.norm(x, axis=-1) for x in (a, b, c))
    below = la * lb * lc + (a * b).sum(-1) * lc + (b * c).sum(-1) * la + (c * a).sum(-1) * lb
    return np.abs(np.arctan2((a * np.cross(b, c)).sum(-1), below).sum(-1)) > np.pi


def placed(links, side, frame, role):
    """Each link's solids as (vertices, triangles) in the world. A link's parent is listed in the link."""

    def into_root(index, points):
        link = links[index]
        if link["parent"] is None:
            return points
        if link["kind"] != "fixed":
            step = (link["times"] * side["joint_state"][frame, link["column"]] + link["plus"]) * link["axis"]
            points = points + step if link["kind"] == "prismatic" else Rotation.from_rotvec(step).apply(points)
        return into_root(link["parent"], Rotation.from_euler("xyz", link["rpy"]).apply(points) + link["xyz"])

    def in_world(index, vertices, faces):
        turned = side.get("object_scale", 1) * into_root(index, vertices) @ side["object_rotation"][frame].T
        world = turned + side["object_translation"][frame]
        return world, world[faces]

    other = "collision" if role == "visual" else "visual"
    return [[in_world(index, *solid) for solid in link[role] or link[other]] for index, link in enumerate(links)]


def stacked(solids_by_link):
    return np.concatenate([vertices for solids in solids_by_link for vertices, _ in solids])


def score_case(links, is_closed, gt, pred, settings):
    frames, valid, lists = gt["frames"], 0, defaultdict(list)
    keys = "human_vertices", "object_rotation", "object_translation", "joint_state"
    while pred and valid < len(pred[keys[0]]) and all(np.isfinite(pred[key][valid]).all() for key in keys):
        valid += 1
    for frame in range(frames):
        if frame < valid:
            measure_frame(lists, links, is_closed, gt, pred, frame, settings)
            continue
        lists["penetration_incidence"] += [100] * is_closed
        lists["penetration_undecided"] += [0] * is_closed
        for index, body in enumerate(("human", "object")):
            lists[f"{body}_float_incidence"] += [100] * bool("ground" in gt and gt["supported"][frame, index])
        lists["contact_achieved"] += [0] * int(np.sum(gt["contact"][frame] == 1) if "contact" in gt else 0)
    found = {name: np.mean(values) for name, values in lists.items() if values}
    found |= {"coverage": float(valid > 0), "frame_coverage": valid / frames, "penetration_audited": float(is_closed)}
    if gaps := lists["contact_gap"]:
        found |= {"contact_gap_median": np.median(gaps), "contact_gap_p95": np.percentile(gaps, 95)}
    if "contact" in gt:
        found["label_coverage"] = np.mean(gt["contact"] != -1)
        if lists["contact_achieved"]:
            found["active_label_coverage"] = len(gaps) / len(lists["contact_achieved"])
        found |= claims(gt["contact"], (pred or {}).get("contact"), valid, settings["frame_tolerance"])
    if "surface_points" in gt:
        found |= shape(pred.get("surface_points") if valid else None, gt["surface_points"])
    return found


def measure_frame(lists, links, is_closed, gt, pred, frame, settings):
    human, surface = pred["human_vertices"][frame].astype(float), placed(links, pred, frame, "visual")
    if "object_rotation" in gt:
        apart = 1000 * np.linalg.norm(stacked(surface) - stacked(placed(links, gt, frame, "visual")), axis=1)
        lists["object_add"].append(apart.mean())
        lists["object_mssd"].append(apart.max())
    for hand, key in enumerate(("left_hand", "right_hand") if "contact" in gt else ()):
        gaps = defaultdict(list)
        for label, solids in zip(gt["contact"][frame, hand], surface, strict=True):
            gaps[label] += [min(distances(human[gt[key]], own).min() for _, own in solids)] if solids else []
        lists["contact_gap"] += [1000 * gap for gap in gaps[1]]
        lists["contact_achieved"] += [100 * (gap <= settings["contact_threshold"]) for gap in gaps[1]]
        lists["wrong_part_gap"] += [1000 * min(gaps[0])] if gaps[0] and gaps[1] else []
    if is_closed:
        volumes = [own for solids in placed(links, pred, frame, "collision") for _, own in solids]
        depth = max((distances(human, own) * is_inside(human, own)).max() for own in volumes)
        lists["penetration_depth"].append(1000 * depth)
        lists["penetration_depth_upper"].append(1000 * depth)
        lists["penetration_undecided"].append(0)
        lists["penetration_incidence"].append(100 * (depth > settings["penetration_tolerance"]))
        lists["penetration_depth_conditional"] += [1000 * depth] * bool(depth > settings["penetration_tolerance"])
    for index, (body, points) in enumerate((("human", human), ("object", stacked(surface)))):
        if "ground" in gt and gt["supported"][frame, index]:
            height = (points @ gt["ground"][:3]).min() + gt["ground"][3]
            lists[f"{body}_float_incidence"].append(100 * (height > settings["float_tolerance"]))
            lists[f"{body}_float_height"] += [1000 * height] * bool(height > settings["float_tolerance"])
            lists[f"{body}_sink_depth"].append(1000 * max(0, -height))


def claims(labels, predicted, valid, reach):
    entries = list(product(*map(range, labels.shape)))
    active = {entry for entry in entries if labels[entry] == 1}
    claimed = {e for e in entries if predicted is not None and e[0] < valid and predicted[e] and labels[e] != -1}

    def matched(own, other):
        return {(t, h, k) for t, h, k in own if any((t + step, h, k) in other for step in range(-reach, reach + 1))}

    precision = len(right := matched(claimed, active)) / len(claimed) if claimed else 0
    recall = len(matched(active, claimed)) / len(active) if active else 0
    if not active and not claimed and valid == len(labels) and predicted is not None:
        precision = recall = 1
    found = {"contact_precision": 100 * precision, "contact_recall": 100 * recall}
    found["contact_f1"] = precision and recall and 200 / (1 / precision + 1 / recall)
    if claimed:
        wrong, links = claimed - right, range(labels.shape[2])
        on_another = sum(any((t, h, other) in active for other in links if other != k) for t, h, k in wrong)
        found["wrong_part_rate"] = 100 * on_another / len(claimed)
        found["wrong_hand_rate"] = 100 * sum((t, 1 - h, k) in active for t, h, k in wrong) / len(claimed)
    return found


def shape(points, true):
    if points is None or not np.isfinite(points).all():
        return {"fscore_5mm": 0, "fscore_10mm": 0}
    a, b = (1000 * cdist(points, true).min(axis) for axis in (1, 0))
    found = {"chamfer": (a.mean() + b.mean()) / 2, "chamfer_squared": np.mean(a**2) + np.mean(b**2)}
    for mm in (5, 10):
        precision, recall = np.mean(a <= mm), np.mean(b <= mm)
        found[f"fscore_{mm}mm"] = precision and recall and 200 / (1 / precision + 1 / recall)
    return found
