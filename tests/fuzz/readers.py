"""Each reader of a binary or nested format, with whole files to start mutating from."""

import io
import json
import pickle
import struct
import zipfile
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import sparse

import vitruv
from vitruv.formats.files import MIB
from vitruv.formats.images import depth_size, read_depth, read_image
from vitruv.formats.long_tables import open_long_table
from vitruv.formats.mesh_files import read_obj, read_ply
from vitruv.formats.numpy_files import Npz, read_npy
from vitruv.formats.pickles import read_joblib, read_pickle
from vitruv.formats.poses import read_poses
from vitruv.formats.scene_files import read_collada, read_gltf
from vitruv.formats.stl import read_stl
from vitruv.formats.tables import read_table
from vitruv.formats.torch_files import read_torch
from vitruv.formats.urdf import read_urdf
from vitruv.geometry.meshes import BOX

ARRAYS = {"pose": np.arange(6.0).reshape(2, 3).T, "cad": np.array("45é"), "ids": np.int16([1, 2])}
CONTENT = {**ARRAYS, "objects": np.array([None, "a"]), "plain": [np.float32(1), (1, {2}), b"\xff", OrderedDict(a=1)]}
CHUMPY = b"cchumpy.reordering\nSelect\n)\x81(Va\ncchumpy.ch\nCh\n)\x81(Vx\n%bdbVidxs\n%bdb."
URDF = b"""<?xml version="1.0"?><robot name="r">
<link name="a"><visual><origin xyz="0 0 1" rpy="0 1 0"/><geometry><box size="1 2 3"/></geometry></visual></link>
<link name="b"><collision><geometry><capsule radius="1" length="2"/></geometry></collision></link><link name="c"/>
<joint name="j" type="revolute"><parent link="a"/><child link="b"/><axis xyz="0 0 1"/></joint>
<joint name="k" type="prismatic"><parent link="b"/><child link="c"/><mimic joint="j" multiplier="2"/></joint></robot>"""


class Reader(NamedTuple):
    read: Callable
    seeds: Callable[[], list[bytes]]
    pack: Callable[[bytes], bytes] = bytes
    """Puts mutated bytes into an archive with the right checksum, which would otherwise stop nearly all of them."""


def written(save, *arguments, **options):
    stream = io.BytesIO()
    save(stream, *arguments, **options)
    return stream.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return stream.getvalue()


def read_npz(path, limit=MIB):
    with Npz(path, limit) as archive:
        whole = {key: archive.array(key) for key in archive}
        for key in (key for key, array in whole.items() if array.ndim):
            assert sum(map(len, archive.chunks(key, 100_000))) == len(whole[key])
        return whole


def check_submission(path):
    return vitruv.check("arctic", pred=path, jobs=1).problems


def pickles():
    matrices = [sparse.csc_matrix(np.eye(3)), sparse.csr_matrix(np.eye(2))]
    matrices += [sparse.coo_array(np.eye(2)).asformat(form) for form in ("coo", "lil", "dok", "dia", "bsr")]
    plain = [pickle.dumps(content, protocol) for content in (CONTENT, matrices) for protocol in (0, 2, 5)]
    return [*plain, CHUMPY % tuple(pickle.dumps(ARRAYS[key], 2)[2:-1] for key in ("pose", "ids"))]


def joblib_files():
    import joblib

    tracks = defaultdict(dict, {np.int64(0): CONTENT})
    return [written(partial(joblib.dump, tracks), compress=level) for level in (0, 3, "bz2", "lz4")]


def npy_files():
    return [written(np.save, value) for value in (*ARRAYS.values(), np.zeros(2, "i2,U1"))]


def torch_files(**options):
    import torch

    block = torch.arange(6.0).reshape(2, 3)
    dense = OrderedDict(view=block.T[1:], half=block.bfloat16(), weight=torch.nn.Parameter(block), size=block.shape)
    return [written(partial(torch.save, value), **options) for value in (dense, block.to_sparse(), [block, ARRAYS])]


def torch_pickles():
    return [zipfile.ZipFile(io.BytesIO(data)).read("archive/data.pkl") for data in torch_files()]


def as_torch_file(data):
    storages = {f"a/data/{key}": np.int64([0, 1] * 5).tobytes() for key in range(3)}
    return zipped({"a/data.pkl": data, **storages}, zipfile.ZIP_STORED)


def submissions():
    case, tensor = "pose_p2_test/eval/s03_box_use_01_0", torch_files()[0]
    return [zipped({f"{case}/preds/pred.object.rot.pt": tensor, f"{case}/meta_info/meta_info.imgname.pt": tensor})]


def obj_files():
    return [b"v 0 0 0\nv 1 0 0 0.5\nv 0 1e0 0\nvn 0 0 1\nv 0 0 1 # top\nf 1/1/1 2//1 3\nf -1 -2 -3 -4\n"]


def ply_files():
    import trimesh

    mesh = trimesh.Trimesh(BOX.vertices, BOX.faces)
    return [mesh.export(file_type="ply", encoding=encoding) for encoding in ("ascii", "binary")]


def scene_files(kind):
    import trimesh

    mesh = trimesh.Trimesh(BOX.vertices, BOX.faces)
    if kind == "gltf":
        return list(trimesh.exchange.gltf.export_gltf(mesh.scene(), embed_buffers=True).values())
    return [mesh.export(file_type=kind)]


def stl_files():
    facet = b"facet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\n"
    return [b"solid a\n" + facet * 2 + b"endsolid\n", struct.pack("<80xI12fH", 1, 0, 0, 1, *np.eye(3).ravel(), 0)]


def images():
    image, exif = Image.radial_gradient("L").resize((9, 7)), Image.Exif()
    exif[0x0112] = 6  # turned by a quarter
    kinds = (("RGBA", "PNG"), ("P", "PNG"), ("RGB", "JPEG"), ("RGB", "WEBP"), ("RGB", "BMP"))
    return [written(image.convert(mode).save, kind, exif=exif) for mode, kind in kinds]


def depth_images():
    return [written(Image.fromarray(np.arange(35, dtype="u2").reshape(5, 7)).save, kind) for kind in ("PNG", "TIFF")]


def pose_files():
    bodies = {"candidate": [[0.5, 0.25], [0.1, 1]], "subset": [[0, 1] + [-1] * 16]}
    return [json.dumps({"a": {"bodies": bodies, "hands": [], "faces": None}, "b": [{"bodies": bodies}]}).encode()]


def table_files(write):
    import pandas as pd

    frame = pd.DataFrame({"case": ["a", "é"], "seed": [None, None], "x": [1.5, None], "flag": [True, False]})
    return [written(getattr(frame, write), index=False)]


def read_both_ways(path):
    with open_long_table(path, ["case"], ["case", "seed"]) as table:
        table.header.require(["x", "flag"], "")
        return list(table.pieces(["x", "flag"], ["flag"])), read_table(path, ["case"]).numbers(["x"])


READERS = {
    "xlsx": Reader(read_both_ways, partial(table_files, "to_excel")),
    "parquet": Reader(read_both_ways, partial(table_files, "to_parquet")),
    "pickle": Reader(partial(read_pickle, limit=MIB), pickles),
    "joblib": Reader(partial(read_joblib, limit=MIB), joblib_files),
    "npy": Reader(partial(read_npy, limit=MIB), lambda: [*npy_files(), written(np.save, ARRAYS)]),
    "npz": Reader(read_npz, lambda: [written(save, **ARRAYS) for save in (np.savez, np.savez_compressed)]),
    "npz-member": Reader(read_npz, npy_files, lambda data: zipped({"a.npy": data}, zipfile.ZIP_STORED)),
    "pt": Reader(partial(read_torch, limit=MIB), torch_files),
    "pt-pickle": Reader(partial(read_torch, limit=MIB), torch_pickles, as_torch_file),
    "pt-old": Reader(
        partial(read_torch, limit=MIB, tolerant=True), partial(torch_files, _use_new_zipfile_serialization=False)
    ),
    "submission": Reader(check_submission, submissions),
    "obj": Reader(read_obj, obj_files),
    "ply": Reader(read_ply, ply_files),
    "stl": Reader(read_stl, stl_files),
    "gltf": Reader(read_gltf, lambda: scene_files("gltf") + scene_files("glb")),
    "collada": Reader(read_collada, partial(scene_files, "dae")),
    "urdf": Reader(read_urdf, lambda: [URDF]),
    "image": Reader(partial(read_image, upright=True), images),
    "depth": Reader(lambda path: (depth_size(path), read_depth(path, 1)), depth_images),
    "poses": Reader(lambda path: [p.head_boxes() for own in read_poses(path).values() for p in own], pose_files),
}
