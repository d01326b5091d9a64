import numpy as np
import pytest
import trimesh

from vitruv.geometry.coarsening import coarsened


@pytest.mark.parametrize("is_loose", [False, True])
def test_a_coarse_sphere_keeps_its_area_whether_or_not_its_triangles_share_vertices(is_loose):
    sphere = trimesh.creation.icosphere(5)
    vertices, faces = np.array(sphere.vertices), np.array(sphere.faces)
    if is_loose:
        vertices, faces = vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3)

    kept, triangles = coarsened(vertices, faces, 500)

    assert 250 < len(kept) <= 500
    assert trimesh.Trimesh(vertices[kept], triangles).area == pytest.approx(4 * np.pi, rel=0.05)


def test_parts_that_touch_stay_apart():
    sphere = trimesh.creation.icosphere(4)
    count = len(sphere.vertices)
    vertices, faces = (
        np.vstack([sphere.vertices, 1.001 * sphere.vertices]),
        np.vstack([sphere.faces, sphere.faces + count]),
    )

    kept, triangles = coarsened(vertices, faces, 600)

    is_outer = kept[triangles] >= count
    assert (is_outer.all(axis=1) == is_outer.any(axis=1)).all()
