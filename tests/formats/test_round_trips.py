"""What NumPy, SciPy, pickle and torch write comes back unchanged."""

import pickle
import sys
import types
from collections import OrderedDict, defaultdict

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from scipy import sparse

from vitruv.errors import BadFileError
from vitruv.formats.numpy_files import Npz, read_npy
from vitruv.formats.pickles import read_joblib, read_pickle
from vitruv.formats.torch_files import read_torch

PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)
BLOCK = np.arange(24).reshape(2, 3, 4)
ARRAYS = {
    **{code: BLOCK.astype(code) for code in ("?", "u1", "i2", "i8", "f2", "f4", "f8", ">f4", ">i8", "c16")},
    "column_major": np.asfortranarray(BLOCK),
    "transposed": BLOCK.transpose(1, 0, 2),
    "strided": BLOCK[:, ::-2],
    "empty": np.zeros((0, 3)),
    "single": np.array(np.nan),
    "text": np.array(["é😀", "", "abc"]),
    "big_endian_text": np.array(["é😀"], ">U2"),
    "bytes": np.array([b"\xff", b"ab"]),
}
PLAIN = {
    "scalars": [np.float32(1.5), np.int64(-3), np.bool_(True), np.str_("é"), np.str_(""), np.bytes_(b"a")],
    "values": [None, True, 2**80, -0.5, "é\n", b"\xff", b"", (1, (2, [3])), {(1, 2): {}}],
    "objects": np.asfortranarray(np.array([[1, "a", None], [2.5, "b", 3]], object)),
}


def assert_same_arrays(found):
    for name, array in ARRAYS.items():
        assert_array_equal(found[name], array, strict=True, err_msg=name)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_pickled_arrays_and_plain_values_come_back(tmp_path, protocol):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps([OrderedDict(ARRAYS), PLAIN], protocol))
    arrays, plain = read_pickle(tmp_path / "a.pkl")
    assert_same_arrays(arrays)
    assert_equal(plain, PLAIN)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_set_is_a_list_of_built_values_in_every_protocol(tmp_path, protocol):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps([{np.int64(3)}, frozenset({np.str_("a")}), set()], protocol))
    assert read_pickle(tmp_path / "a.pkl") == [[3], ["a"], []]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_body_models_sparse_and_chumpy_arrays_come_back_dense(tmp_path, monkeypatch, protocol):
    def chumpy(module, name, **state):
        kind = type(name, (), {"__module__": f"chumpy.{module}"})
        monkeypatch.setitem(sys.modules, "chumpy", types.ModuleType("chumpy"))
        monkeypatch.setitem(sys.modules, kind.__module__, types.SimpleNamespace(**{name: kind}))
        holder = kind()
        vars(holder).update(state)
        return holder

    dense = np.array([[0, 1.5, 0], [2, 0, 3]])
    whole = chumpy("ch", "Ch", x=dense, _dirty_vars={"x"})
    picked = chumpy("reordering", "Select", a=whole, idxs=np.array([5, 1]), preferred_shape=(2, 1))
    content = [sparse.csc_matrix(dense), sparse.csr_matrix(dense), whole, picked]
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(content, protocol))
    assert_equal(read_pickle(tmp_path / "a.pkl"), [dense, dense, dense, np.array([[3], [1.5]])])


def test_python_2s_byte_strings_are_an_arrays_data(tmp_path):
    (tmp_path / "a.pkl").write_bytes(
        b"\x80\x02cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01K\x01\x85"
        b"cnumpy\ndtype\nU\x02f4K\x00K\x01\x87R(K\x03U\x01<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
        b"\x89U\x04\x00\x00\xc0\xbftb."
    )
    assert_array_equal(read_pickle(tmp_path / "a.pkl"), np.float32([-1.5]), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_files_come_back(tmp_path, version):
    for name, array in ARRAYS.items():
        with (tmp_path / f"{name}.npy").open("wb") as file:
            np.lib.format.write_array(file, array, version)
        assert_array_equal(read_npy(tmp_path / f"{name}.npy"), array, strict=True)


def test_a_dict_saved_as_npy_comes_back(tmp_path):
    np.save(tmp_path / "params.npy", ARRAYS)
    assert_same_arrays(read_npy(tmp_path / "params.npy"))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_arrays_come_back_whole_and_in_pieces(tmp_path, save):
    long = np.random.default_rng(0).normal(size=(1001, 50))
    save(tmp_path / "a.npz", long=long, turned=np.asfortranarray(long), **ARRAYS)
    with Npz(tmp_path / "a.npz") as archive:
        assert_same_arrays({name: archive.array(name) for name in archive})
        for key in ("long", "turned"):
            pieces = list(archive.chunks(key, 700))
            assert [len(piece) for piece in pieces] == [700, 301]
            assert_array_equal(np.concatenate(pieces), long)
        with pytest.raises(BadFileError, match="no `absent`"):
            archive.array("absent")


def test_an_id_is_the_same_text_however_it_is_stored(tmp_path):
    np.savez(tmp_path / "a.npz", a="45132", b=b"45132", c=45132, d=45132.0, e=[" 45132 "], two=["a", "b"])
    with Npz(tmp_path / "a.npz") as archive:
        assert {archive.text(key) for key in "abcde"} == {"45132"}
        with pytest.raises(BadFileError, match="one text"):
            archive.text("two")


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("protocol", PROTOCOLS[1:])  # torch cannot read back its own protocol 0
def test_tensors_come_back_as_arrays(tmp_path, protocol, zipped):
    torch = pytest.importorskip("torch")
    block = torch.arange(24.0).reshape(2, 3, 4) / 4
    kinds = "float16 bfloat16 float32 float64 int8 int16 int32 int64 uint8 bool".split()  # noqa: SIM905
    tensors = OrderedDict((kind, block.to(getattr(torch, kind))) for kind in kinds)
    tensors |= {"view": block[1, 1:, ::2].T, "expanded": block[0, 0].expand(9, 4), "single": block[1, 2, 3]}
    tensors |= {"empty": torch.zeros(0, 3), "parameter": torch.nn.Parameter(block)}
    content = [tensors, ARRAYS, ["a.jpg"], block.shape]
    torch.save(content, tmp_path / "a.pt", pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)

    found, arrays, *rest = read_torch(tmp_path / "a.pt")

    for name, tensor in tensors.items():
        expected = (tensor.float() if name == "bfloat16" else tensor).detach().numpy()
        assert_array_equal(found[name], expected, strict=True, err_msg=name)
    assert_same_arrays(arrays)
    assert rest == [["a.jpg"], (2, 3, 4)]


def test_a_lazily_negated_tensor_is_not_read_with_the_wrong_sign(tmp_path):
    torch = pytest.importorskip("torch")
    torch.save(torch._neg_view(torch.ones(3)), tmp_path / "a.pt")
    with pytest.raises(BadFileError, match="resolve_neg"):
        read_torch(tmp_path / "a.pt")


@pytest.mark.parametrize("read", [read_pickle, read_joblib])
@pytest.mark.parametrize("protocol", PROTOCOLS[2:])
def test_joblib_files_come_back(tmp_path, read, protocol):
    tracks = defaultdict(dict)
    tracks[np.int64(3)] |= ARRAYS
    tracks[np.int64(7)] |= {"large": np.arange(100_000.0), "objects": np.array([None, "a"]), "after": [1.5, "x"]}
    pytest.importorskip("joblib").dump(tracks, tmp_path / "tracks.pkl", protocol=protocol)

    found = read(tmp_path / "tracks.pkl")

    assert_equal(found, dict(tracks))
    assert [array.dtype for array in found[3].values()] == [array.dtype for array in ARRAYS.values()]


@pytest.mark.parametrize("compress", [True, 9, "gzip", "bz2", "xz", "lzma", "lz4"])
def test_compressed_joblib_files_come_back(tmp_path, compress):
    pytest.importorskip("joblib").dump(ARRAYS, tmp_path / "tracks.pkl", compress=compress)
    assert_equal([read(tmp_path / "tracks.pkl") for read in (read_joblib, read_pickle)], [ARRAYS, ARRAYS])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_tensors_in_a_pickle_or_a_joblib_file_come_back_as_arrays(tmp_path, protocol):
    torch, values = pytest.importorskip("torch"), np.arange(12.0).reshape(3, 4)
    tensors = [torch.tensor(values).T[1:], torch.tensor(values).bfloat16(), torch.nn.Parameter(torch.ones(2))]
    pytest.importorskip("joblib").dump(tensors, tmp_path / "a.pkl", protocol=protocol)
    assert_equal(read_joblib(tmp_path / "a.pkl"), [values.T[1:], values, np.ones(2)])


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_each_of_scipys_sparse_types_comes_back_dense(tmp_path, form):
    dense = np.random.default_rng(0).integers(-1, 2, (4, 6)) * 1.5
    options = {"blocksize": (2, 3)} if form == "bsr" else {}
    content = [getattr(sparse, f"{form}_matrix")(dense, **options), getattr(sparse, f"{form}_array")(0 * dense)]
    for protocol in PROTOCOLS:
        (tmp_path / "a.pkl").write_bytes(pickle.dumps(content, protocol))
        assert_equal(read_pickle(tmp_path / "a.pkl"), [dense, 0 * dense])


def test_a_defaultdict_comes_back_as_dill_names_its_factory(tmp_path):
    (tmp_path / "a.pkl").write_bytes(pytest.importorskip("dill").dumps(defaultdict(dict, {0: {"a": 1}})))
    assert read_joblib(tmp_path / "a.pkl") == {0: {"a": 1}}


def test_a_date_or_a_complex_tensor_spoils_no_other_entry(tmp_path):
    torch = pytest.importorskip("torch")
    dates = [np.datetime64("2024-05-01"), np.arange(3).astype("m8[s]")]
    torch.save({"wanted": torch.ones(2), "spectrum": torch.tensor([1 + 2j]), "dates": dates}, tmp_path / "a.pt")

    found = read_torch(tmp_path / "a.pt")

    assert_equal([found["wanted"], found["spectrum"]], [[1, 1], [1 + 2j]])
    assert {date.dtype.kind for date in found["dates"]} == {"V"}


@pytest.mark.parametrize("compress", [0, 3, "bz2", "xz", "lz4"])
def test_a_joblib_file_that_is_cut_anywhere_is_refused(tmp_path, compress):
    pytest.importorskip("joblib").dump({"a": BLOCK, "b": BLOCK}, path := tmp_path / "cut.pkl", compress=compress)
    whole = path.read_bytes()

    for size in range(0, len(whole), 7):
        (cut := tmp_path / f"{size}.pkl").write_bytes(whole[:size])
        with pytest.raises(BadFileError):
            read_joblib(cut)


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_sparse_tensor_comes_back_with_its_repeated_entries_summed(tmp_path, is_zip):
    torch = pytest.importorskip("torch")
    matrix = torch.sparse_coo_tensor([[0, 2, 2], [1, 3, 3]], [1.5, 2, 4], (3, 5), check_invariants=True)
    torch.save(matrix, tmp_path / "sparse.pt", _use_new_zipfile_serialization=is_zip)

    assert_array_equal(read_torch(tmp_path / "sparse.pt").toarray(), matrix.to_dense())


@pytest.mark.parametrize(("row", "shape", "message"), [(3, (3, 5), "index"), (0, (10**6, 10**6), "the limit is")])
def test_a_sparse_tensor_that_is_inconsistent_or_vast_is_refused(tmp_path, row, shape, message):
    torch = pytest.importorskip("torch")
    torch.save(torch.sparse_coo_tensor([[row], [1]], [1.0], shape, check_invariants=False), tmp_path / "sparse.pt")

    with pytest.raises(BadFileError, match=message):
        read_torch(tmp_path / "sparse.pt")
