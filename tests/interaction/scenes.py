"""Made-up objects and sequences in the `interaction` layout."""

import json

import numpy as np
from scipy.spatial.transform import Rotation

import vitruv


def words(numbers):
    return " ".join(str(float(number)) for number in numbers)


def solid(shape, xyz=(0, 0, 0), rpy=(0, 0, 0), role="visual"):
    return f'<{role}><origin xyz="{words(xyz)}" rpy="{words(rpy)}"/><geometry>{shape}</geometry></{role}>'


def box(size=(1, 1, 1), **more):
    return solid(f'<box size="{words(size)}"/>', **more)


def link(name, *solids):
    return f'<link name="{name}">{"".join(solids)}</link>\n'


def joint(kind, parent, child, xyz=(0, 0, 0), axis=(0, 0, 1), rpy=(0, 0, 0), more=""):
    return (
        f'<joint name="to_{child}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{words(xyz)}" rpy="{words(rpy)}"/><axis xyz="{words(axis)}"/>{more}</joint>\n'
    )


def robot(*elements):
    return f'<robot name="made up">\n{"".join(elements)}</robot>\n'


def obj(vertices, faces):
    return "".join([*(f"v {words(v)}\n" for v in vertices), *(f"f {a + 1} {b + 1} {c + 1}\n" for a, b, c in faces)])


CUBE = robot(link("cube", box()))


def cabinet(hinge="revolute"):
    """Unit cubes. The door's is centred on its hinge, so its corners are sqrt(1/2) from the axis."""
    links = (link(name, box()) for name in ("body", "door", "drawer"))
    return robot(*links, joint(hinge, "body", "door", (3, 0, 0)), joint("prismatic", "body", "drawer", (0, 3, 0)))


def about_z(angles):
    return Rotation.from_rotvec(np.outer(angles, [0, 0, 1])).as_matrix()


def at_rest(frames, joints=0):
    return {
        "object_rotation": about_z(np.zeros(frames)),
        "object_translation": np.zeros((frames, 3)),
        "joint_state": np.zeros((frames, joints)),
    }


class Study:
    """A ground truth and predictions in one folder. By default the object is at rest, and the human far from it."""

    def __init__(self, folder):
        self.folder, self.options = folder, {"gt": folder / "gt", "pred": folder / "pred"}
        self.manifest = {"cases": [], "contact_provenance": "independent"}

    def write(self, side, name, arrays):
        (self.folder / side).mkdir(parents=True, exist_ok=True)
        np.savez(path := self.folder / side / f"{name}.npz", **{k: v for k, v in arrays.items() if v is not None})
        return path

    def gt(self, name="a", urdf=CUBE, frames=4, joints=0, entry=None, **arrays):
        path = self.write("gt", name, {"frames": frames} | at_rest(frames, joints) | arrays)
        path.with_suffix(".urdf").write_text(urdf)
        others = [case for case in self.manifest["cases"] if case["id"] != name]
        self.describe(cases=[*others, {"id": name, "urdf": f"{name}.urdf", **(entry or {})}])
        return path

    def describe(self, **keys):
        self.manifest |= keys
        (self.folder / "gt/manifest.json").write_text(json.dumps(self.manifest))

    def pred(self, name="a", frames=4, joints=0, **arrays):
        far = {"human_vertices": np.tile([[-9.0, -9, -9], [-9, -9, -8]], (frames, 1, 1))}
        return self.write("pred", name, far | at_rest(frames, joints) | arrays)

    def score(self, **more):
        return vitruv.score("interaction", **self.options | more)

    def check(self, **more):
        return vitruv.check("interaction", **self.options | more)

    def values(self, *names):
        metrics = self.score().metrics
        return [metrics[name].value for name in names]
