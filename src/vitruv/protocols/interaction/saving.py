"""What `vitruv.save` checks of an `interaction` prediction. The counts of links and joints wait for the case's URDF."""

from vitruv.errors import BadFileError
from vitruv.formats.npz_keys import read_flags, read_fps, require_shape
from vitruv.formats.numpy_files import Loaded
from vitruv.harness.contract.protocol import Files
from vitruv.harness.running.saving import require_names
from vitruv.models.smpl import ModelFolder, ParameterOutline
from vitruv.protocols.interaction.assets import Motion
from vitruv.protocols.interaction.humans import Human

PARAMETERS = ("poses", "trans", "betas", "gender", "v_template")
OBJECT = ("object_rotation", "object_translation", "joint_state")
OTHERS = ("human_vertices", "human_joints", "object_scale", "contact", "surface_points", "fps")


def interaction_files(case: str, given: Loaded) -> Files:
    require_names(given, (*PARAMETERS, *OBJECT, *OTHERS))
    frames = _human_frames(given)
    state = given.array("joint_state") if "joint_state" in given else None
    joints = 0 if state is None or not state.size else state.shape[-1] if state.ndim > 1 else 1
    Motion.read(Loaded(given.path, {key: given.values[key] for key in OBJECT if key in given}), frames, joints)
    read_fps(given)
    if "object_scale" in given:
        require_shape(given, "object_scale", (), (1,))
    if "contact" in given:
        read_flags(given, "contact", (frames, 2, "L"))
    if "surface_points" in given and given.array("surface_points").size:
        require_shape(given, "surface_points", ("M", 3))
    return {f"{case}.npz": given.values}


def _human_frames(given: Loaded) -> int:
    if ("human_vertices" in given) == any(key in given for key in PARAMETERS):
        raise BadFileError(given.path, "a human is either `human_vertices`, or `poses`, `trans` and `betas`")
    if "human_vertices" in given:
        return Human.read(given, ModelFolder(None)).frames
    frames = ParameterOutline.read(given).frames
    for key, shape in (("human_joints", (frames, "K", 3)), ("v_template", ("V", 3))):
        if key in given:
            require_shape(given, key, shape)
    return frames
