"""What `vitruv.save` checks of an `arctic` prediction, in the geometry layout."""

from vitruv.errors import BadFileError
from vitruv.formats.numpy_files import Loaded
from vitruv.harness.contract.protocol import Files
from vitruv.harness.running.saving import require_names
from vitruv.protocols.arctic.assets import HANDS, SMPLX_VERTICES
from vitruv.protocols.arctic.clips import OBJECT, checked, read_geometry, smplx_joints

KEYS = {**{side: (f"verts_{side}", f"joints_{side}") for side in HANDS}, OBJECT: ("obj_verts", "obj_angle")}
SMPLX_KEYS = ("smplx_verts", "smplx_joints")


def arctic_files(case: str, given: Loaded) -> Files:
    """A hand or the object may be left out, but not half of one."""
    require_names(given, (*(key for keys in KEYS.values() for key in keys), *SMPLX_KEYS))
    counts = {entity: None for entity, keys in KEYS.items() if any(key in given for key in keys)}
    for problem in read_geometry(given, counts).faults.values():
        raise BadFileError(given.path, problem)
    if any(key in given for key in SMPLX_KEYS):
        if counts.keys() & HANDS:
            raise BadFileError(given.path, "it has both MANO's hands and SMPL-X's, and only one kind is scored")
        smplx_joints(given)
        checked(given.path, "smplx_verts", given.array("smplx_verts"), (SMPLX_VERTICES, 3))
    return {f"{case}.npz": given.values}
