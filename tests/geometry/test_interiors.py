import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from vitruv.geometry import Mesh, Tree, rotation_from_axis_angle
from vitruv.geometry.interiors import Interior, unresolved_share, why_not_closed
from vitruv.geometry.mesh_kernels import count_hits
from vitruv.geometry.meshes import BOX
from vitruv.geometry.overlaps import GridTooLargeError, shared_volume
from vitruv.geometry.shapes import joined, sphere
from vitruv.geometry.voting import DIRECTIONS, patch_of
from vitruv.metrics.contact import penetration_bounds

MESHES = [
    "edge_joined",
    "doubled_cup",
    "split_solids",
    "flipped_faces",
    "open_box",
    "open_tall_doubled",
    "sheet",
    "small_hole",
]


@pytest.mark.parametrize("name", MESHES)
def test_the_rules_agree_with_a_separate_ray_caster(vectors, name):
    known = vectors("inside")
    mesh = Mesh.of(known[f"{name}_vertices"], known[f"{name}_faces"])
    interior = Interior.voted([mesh]) if why_not_closed(mesh) else Interior(mesh)

    assert interior.is_voted != known[f"{name}_closed"]
    assert_array_equal(interior.classify(known[f"{name}_points"]), known[f"{name}_class"])
    assert_allclose(unresolved_share([interior]), known[f"{name}_unresolved"], atol=0.03)


def test_a_ray_through_an_edge_or_a_corner_hits_once():
    tree = Tree.of_triangles(BOX.corners)
    points = np.mgrid[1:8, 1:8, 1:8].reshape(3, -1).T.copy() / 8

    for direction in [*DIRECTIONS[:4], *(2.0 * BOX.vertices - 1)]:
        assert (count_hits(tree.nodes, tree.boxes, tree.depth, tree.items, points, direction) == 1).all()


def test_a_mesh_that_is_inside_out_or_overlaps_itself_is_closed():
    twice = joined([Mesh(BOX.vertices + shift, BOX.faces[:, ::-1]) for shift in (0, 0.5)])

    assert why_not_closed(twice) is None
    assert Interior(twice).classify([[0.2] * 3, [0.7] * 3, [0.2, 0.2, 1.2]]).tolist() == [1, 1, 0]


@pytest.mark.parametrize("is_body_voted", [False, True])
@pytest.mark.parametrize("is_other_voted", [False, True])
def test_the_shared_volume_counts_each_grid_point_in_a_ball_and_two_boxes_once(is_body_voted, is_other_voted):
    ball, pitch = Interior(sphere(), is_body_voted), 0.11
    turns = rotation_from_axis_angle([[0.3, 0.2, 1], [0, 0, 0]])
    poses = [np.column_stack([turn * [1, 2, 0.7], [-0.2, -0.4, 0.1]]) for turn in turns]
    grid = (np.mgrid[-10:10, -10:10, -10:10].reshape(3, -1).T + 0.5) * pitch
    in_a_box = np.any([(np.abs((grid - p[:, 3]) @ np.linalg.inv(p[:, :3]).T - 0.5) < 0.5).all(1) for p in poses], 0)
    expected = np.sum(in_a_box & (Interior(sphere()).classify(grid) == 1)) * pitch**3

    assert shared_volume(ball, [(pose, Interior(BOX, is_other_voted)) for pose in poses], pitch) == expected > 0.5


def test_a_grid_in_several_slabs_gives_the_closed_form_and_a_huge_one_is_refused():
    box = Interior(BOX)

    assert shared_volume(box, [(np.eye(3, 4), box)], 1 / 160) == pytest.approx(1)
    with pytest.raises(GridTooLargeError):
        shared_volume(box, [(np.eye(3, 4), box)], 1e-4)


@pytest.mark.parametrize("name", ["doubled_cup", "open_box", "small_hole", "sheet"])
def test_the_short_cuts_give_the_depths_of_a_vote_on_every_point(vectors, name):
    known, generator = vectors("inside"), np.random.default_rng(0)
    turn = rotation_from_axis_angle([0.3, 0.5, 0.1])
    interior = Interior.voted([Mesh.of(known[f"{name}_vertices"] @ turn, known[f"{name}_faces"])])
    tree, (low, high) = interior.tree, interior.tree.boxes[0].reshape(2, 3)
    points = generator.uniform(low, high, (2000, 3))
    hits = [count_hits(tree.nodes, tree.boxes, tree.depth, tree.items, points, ray) for ray in DIRECTIONS]
    classes, distances = interior.classify(points).reshape(40, -1), tree.nearest(points).distance.reshape(40, -1)

    bounds = penetration_bounds(points.reshape(40, -1, 3), [(np.tile(np.eye(3, 4), (40, 1, 1)), [interior])])

    assert interior.sure_escapes(points).any()
    assert (interior.sure_escapes(points) <= np.sum(np.equal(hits, 0), axis=0)).all()
    assert_allclose(bounds, [(distances * counted).max(axis=1) for counted in (classes == 1, classes != 0)])


@pytest.mark.parametrize("seed", range(4))
def test_a_patch_over_holes_and_stray_faces_changes_no_vote(seed):
    generator, ball = np.random.default_rng(seed), sphere()
    kept = ball.faces[(ball.corners[..., 2].min(axis=1) < 0.8) & (generator.random(len(ball.faces)) > 0.005)]
    interior = Interior.voted([Mesh(ball.vertices, np.r_[kept, generator.integers(0, len(ball.vertices), (5, 3))])])
    tree, points = interior.tree, generator.uniform(-1, 1, (1500, 3))
    hits = np.array([count_hits(tree.nodes, tree.boxes, tree.depth, tree.items, points, ray) for ray in DIRECTIONS])
    escaped, odd = (hits == 0).sum(axis=0), (hits % 2).sum(axis=0)
    expected = np.select([(escaped == 0) & (odd > 16), (escaped >= 16) | ((escaped > 0) & (odd <= 16))], [1, 0], -1)

    assert patch_of(interior.mesh) is not None
    assert set(expected) == {-1, 0, 1}
    assert_array_equal(interior.classify(points), expected)
    assert_array_equal(interior.contains(points), expected == 1)
