import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from vitruv.errors import BadFileError
from vitruv.formats.mesh_files import read_obj, read_obj_vertices
from vitruv.formats.ply import read_ply
from vitruv.geometry import Mesh, audit
from vitruv.geometry.polygons import triangulated

VERTICES = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0.5\n"
SQUARE = np.array([[[0, 0, 0], [1, 0, 0], [1, 1, 0]], [[0, 0, 0], [1, 1, 0], [0, 1, 0.5]]])
PLY = """\
ply
format ascii 1.0
element vertex 4
property float x
property float y
property float z
element face {}
property list uchar int vertex_indices
end_header
"""


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (path := tmp_path / "mesh").write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        VERTICES + "f 1 2 3\nf 1 3 4",
        VERTICES + "f 1 2 3 4\n",
        VERTICES + "vt 0 0\nvn 0 0 1\ng side\nf 1/1/1 2/1/1 3/1/1\nusemtl a\ns off\nf 1//1 3//1 4//1\nl 1 2\n",
        "\ufeff" + (VERTICES + "f 1 2 3 4\n").replace("\n", "\r\n"),
        (VERTICES + "f 1 2 3 4\n").replace("\n", "\r"),
        "# v 9 9 9\n" + (VERTICES + "f 1 2 3 4\n").replace(" ", " \t").replace("\n", " # note\n\n  "),
        VERTICES.replace("\n", " 0.2 0.4 0.6\n") + "f 1 2 3 4",
        "v 0 0 0\nv 1 0 0\nv +1 1e0 -0\nf -3 -2 -1\nv 0 1 .5\nf 1 -2 -1\n",
        "v nan 9 9\n" + VERTICES + "v 9 9 9\nf 2 3 4 5",
        VERTICES.replace("v 1 1", "v 1 \\\n 1") + "f 1 \\ \r\n2\\\n3 4",
        "# from C:\\models\\\n" + VERTICES + "f 1 2 3 4",
        ("# Tür\n" + VERTICES + "f 1 2 3 4").encode("cp1252"),
        ("g 表\n" + VERTICES + "f 1 2 3 4").encode("shift_jis"),  # its last byte is a backslash
    ],
)
def test_every_spelling_of_an_obj_gives_the_same_mesh(saved, text):
    mesh = read_obj(saved(text))

    assert_array_equal(mesh.corners, SQUARE)
    assert len(mesh.vertices) == 4


def test_equal_vertices_stay_apart_and_only_a_mesh_drops_unused_ones(saved):
    path = saved(VERTICES + VERTICES + "f 1 2 3\nf 5 7 8")

    assert (len(read_obj(path).vertices), len(read_obj_vertices(path))) == (6, 8)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("f 1 2 3", "no vertex"),
        (VERTICES, "no face"),
        (VERTICES + "f 1 2 5", "not among its 4 vertices"),
        (VERTICES + "f -5 1 2", "not among its 4 vertices"),
        (VERTICES + "f 0 1 2", "index of 0"),
        (VERTICES + "f 1 2 3\nf 1 3", "fewer than three"),
        (VERTICES + "f 1 2 3\nf", "fewer than three"),
        (VERTICES + "f 1 2 2.5", "2.5"),
        (VERTICES + "f 1 2 99999999999999999999", "9999"),
        ("v\n" + VERTICES + "f 1 2 3", "`v` line is empty"),
        ("v 0 0\n" + VERTICES + "f 2 3 4", "not an OBJ mesh"),
        (VERTICES.replace(".", ",") + "f 1 2 3", "0,5"),
        (VERTICES.replace("0.5", "1e39") + "f 1 2 4", "not finite"),
    ],
)
def test_a_broken_obj_is_refused_with_its_cause(saved, text, problem):
    with pytest.raises(BadFileError, match=problem):
        read_obj(saved(text))


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_a_ply_keeps_its_vertices_and_one_that_ends_early_is_refused(saved, encoding):
    import trimesh

    soup = trimesh.Trimesh(SQUARE.reshape(6, 3), np.arange(6).reshape(2, 3), process=False)
    content = soup.export(file_type="ply", encoding=encoding)

    assert_array_equal(read_ply(saved(content)).vertices, SQUARE.reshape(6, 3))
    for length in range(0, len(content) - 2, 7):
        with pytest.raises(BadFileError):
            read_ply(saved(content[:length]))


@pytest.mark.parametrize(("faces", "count"), [(["4 0 1 2 3"], 2), (["3 0 1 2", "4 0 1 2 3"], 3)])
def test_a_plys_polygons_become_triangles(saved, faces, count):
    mesh = read_ply(saved(PLY.format(len(faces)) + VERTICES.replace("v ", "") + "\n".join(faces)))

    assert {tuple(sorted(face)) for face in mesh.faces.tolist()} == {(0, 1, 2), (0, 2, 3)}
    assert len(mesh.faces) == count


U = [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]


@pytest.mark.parametrize("encoding", ["obj", "ascii", "binary_little_endian", "binary_big_endian"])
def test_a_concave_prism_with_mixed_polygons_has_its_own_area_and_volume(saved, encoding):
    points = [(x, y, z) for z in (0, 2) for x, y in U]
    faces = [[*range(7, -1, -1)], [*range(8, 16)], *([i, (i + 1) % 8, (i + 1) % 8 + 8, i + 8] for i in range(8))]
    header = PLY.replace("ascii", encoding).replace("vertex 4", "vertex 16").format(len(faces))
    header = header.replace("end_header", "property uchar red\ncomment Tür\nend_header").encode("cp1252")
    order = ">" if "big" in encoding else "<"
    if encoding == "obj":
        lines = [f"v {x} {y} {z}" for x, y, z in points] + [f"f {' '.join(str(i + 1) for i in f)}" for f in faces]
        mesh = read_obj(saved("\n".join(lines)))
    elif encoding == "ascii":
        rows = points + [(len(face), *face, 255) for face in faces]
        mesh = read_ply(saved(header + "\r\n".join(" ".join(map(str, row)) for row in rows).encode()))
    else:
        packed = b"".join(struct.pack(f"{order}B{len(face)}iB", len(face), *face, 255) for face in faces)
        mesh = read_ply(saved(header + np.array(points, f"{order}f4").tobytes() + packed))

    assert audit(mesh).passed
    assert (audit(mesh).volume, mesh.running_areas[-1]) == pytest.approx((7 * 2, 2 * 7 + 16 * 2))


def test_skylines_with_corners_on_a_line_are_covered_exactly_and_keep_every_edge():
    generator = np.random.default_rng(0)
    for _ in range(300):
        heights = generator.integers(1, 4, generator.integers(2, 9))
        top = dict.fromkeys((x + side, h) for x, h in enumerate(heights) for side in (0, 1))
        outline = np.array([*top, *((x, 0) for x in range(len(heights), -1, -1))], float)
        points = np.pad(outline, [(0, 0), (0, 1)])[:, generator.permutation(3)]
        polygon = np.roll(np.arange(len(points)), generator.integers(9))[:: generator.choice([1, -1])]

        faces = triangulated(points, polygon, np.array([len(polygon)]))

        edges = {(a, b) for face in faces.tolist() for a, b in zip(face, face[1:] + face[:1], strict=True)}
        assert {edge for edge in edges if edge[::-1] not in edges} == {*zip(polygon, np.roll(polygon, -1), strict=True)}
        assert Mesh.of(points, faces).running_areas[-1] == pytest.approx(heights.sum())
