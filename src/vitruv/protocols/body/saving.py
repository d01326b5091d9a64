"""What `vitruv.save` checks of a `body` prediction."""

from vitruv.errors import BadFileError
from vitruv.formats.npz_keys import require_shape
from vitruv.formats.numpy_files import Loaded
from vitruv.harness.contract.protocol import Files
from vitruv.harness.running.saving import require_names
from vitruv.protocols.body.clips import OWN_WORLD, read_clip, read_frame_ids, read_outline
from vitruv.protocols.body.truth import SPACES

GEOMETRY = ("joints", "vertices", "root_orient")
PARAMETERS = ("poses", "trans", "betas", "gender", "v_template")
EITHER = ("space", "fps", "units", "valid", "frame_ids")


def body_files(case: str, given: Loaded) -> Files:
    require_names(given, (*GEOMETRY, *PARAMETERS, *EITHER))
    geometry, parameters = ([key for key in keys if key in given] for keys in (GEOMETRY, PARAMETERS))
    if geometry and parameters:
        raise BadFileError(
            given.path, f"`{geometry[0]}` is geometry and `{parameters[0]}` a parameter, and only one kind is scored"
        )
    if "space" not in given:
        raise BadFileError(
            given.path,
            'it lacks `space`: "camera", "world" for the ground truth\'s own world, '
            f'or "{OWN_WORLD}" for one with the method\'s origin and heading',
        )
    checked = given
    if "vertices" in given and "joints" not in given:  # --regressor will make them
        require_shape(given, "vertices", ("T", "V", 3))
        checked = Loaded(given.path, {**given.values, "joints": given.array("vertices")})
    outline = read_outline(checked, None, (*SPACES, OWN_WORLD))
    read_clip(checked, outline, None)
    if "frame_ids" in given:
        read_frame_ids(given, outline.frames)
    return {f"{case}.npz": given.values}
