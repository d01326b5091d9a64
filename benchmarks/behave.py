"""A `behave` frame at real sizes, against the loops that its users run."""

import numpy as np
from numpy.testing import assert_allclose
from pykdtree.kdtree import KDTree

import vitruv
from benchmarks import shapes
from benchmarks.timing import duration, header, row, side_by_side, versus, vitruv_process

FRAMES, SAMPLES = 40, 6000


def main(scratch, arguments):
    generator, meshes = np.random.default_rng(5), (shapes.knot(13_776), shapes.ring(2000, 0.04))
    rest = meshes[0].vertices * [0.8, 1.8, 0.8], meshes[1].vertices * 0.5 + [0.5, 0, 0]
    true = [part + generator.normal([0, 0, 2.5], 0.02, (FRAMES, 1, 3)) for part in rest]
    pred = [np.array([shapes.misplaced(frame, generator, 0.5) for frame in part]) for part in true]
    for folder, (human, held) in (("gt", true), ("pred", pred)):
        (scratch / folder).mkdir()
        faces = {"human_faces": meshes[0].faces, "object_faces": meshes[1].faces} if folder == "gt" else {}
        np.savez(scratch / folder / "case.npz", human_vertices=human, object_vertices=held, **faces)

    def loop(nearest):
        frames = zip(zip(*pred, strict=True), zip(*true, strict=True), strict=True)
        return np.mean([chamfers(*frame, meshes, nearest) for frame in frames], axis=0)

    peers = {"a pykdtree loop": lambda: loop(lambda points, queries: KDTree(points).query(queries)[0])}
    try:
        from sklearn.neighbors import NearestNeighbors
    except ImportError:
        print("Install scikit-learn to time the search of the official code too.")
    else:
        search = NearestNeighbors(n_neighbors=1, leaf_size=1, algorithm="kd_tree")
        peers["the official code's search"] = lambda: loop(
            lambda points, queries: search.fit(points).kneighbors(queries)[0]
        )

    with vitruv.Evaluator("behave", gt=scratch / "gt", jobs=1) as evaluator:

        def ours():
            evaluator.reset()
            evaluator.add("case", human_vertices=pred[0], object_vertices=pred[1])
            return [evaluator.result().scalars()[name] for name in ("cd_human", "cd_object")]

        answers, times = side_by_side(ours, *peers.values(), repeats=2)
    header("`behave`", "vitruv, every metric", "Peer", "Two chamfer distances", "Ratio")
    for peer, answer, seconds in zip(peers, answers[1:], times[1:], strict=True):
        assert_allclose(answers[0], answer, atol=0.03)
        versus(f"A frame, {SAMPLES:,} samples", peer, times[0] / FRAMES, seconds / FRAMES)
    timed = vitruv_process("score", "behave", "--gt", scratch / "gt", "--pred", scratch / "pred", "--jobs", 1)
    row(f"The whole process, {FRAMES} frames", f"{duration(timed.seconds)}, {timed.megabytes:.0f} MB", "", "", "")


def chamfers(pred, true, meshes, nearest):
    """One similarity fit by SVD, samples by area, and both directions' nearest distances, in cm."""
    source, target = np.vstack(pred), np.vstack(true)
    centred = source - source.mean(axis=0)
    u, values, vt = np.linalg.svd(centred.T @ (target - target.mean(axis=0)))
    signs = [1, 1, np.sign(np.linalg.det(u @ vt))]
    matrix = (u * signs) @ vt * (values @ signs) / np.square(centred).sum()
    found = []
    for own, other, mesh in zip(pred, true, meshes, strict=True):
        fitted = (own - source.mean(axis=0)) @ matrix + target.mean(axis=0)
        a, b = sampled(fitted, mesh.faces), sampled(other, mesh.faces)
        found.append(100 * (nearest(a, b).mean() + nearest(b, a).mean()))
    return found


def sampled(vertices, faces):
    a, b, c = vertices[faces].swapaxes(0, 1)
    totals = np.cumsum(np.linalg.norm(np.cross(b - a, c - a), axis=1))
    draws = np.random.default_rng().random((SAMPLES, 3))
    chosen, weights = np.searchsorted(totals, draws[:, 0] * totals[-1]), draws[:, 1:]
    weights = np.where(weights.sum(axis=1, keepdims=True) > 1, 1 - weights, weights)
    return a[chosen] + weights[:, :1] * (b - a)[chosen] + weights[:, 1:] * (c - a)[chosen]
