"""An unpickler that runs none of a file's code.

A global that is on the allow-list becomes an inert `Call` that only records its arguments and state. Not even NumPy's
constructors see the file's values, since they can be made to read raw memory. Once the whole file is read, each call
is built by the allow-list's own function, from checked bytes. Any other global makes the file unusable.
"""

import math
import mmap
import pickle
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, ClassVar

from vitruv.errors import BadFileError
from vitruv.formats.files import decoding, require_few_empty_rows, require_size

DEEPEST_NESTING = 64
LARGEST_TUPLE = 1_000_000
MOST_ARGUMENTS = 16
JOBLIB_ARRAY = "joblib.numpy_pickle.NumpyArrayWrapper"

Stream = IO[bytes] | mmap.mmap


@dataclass(frozen=True)
class Call:
    """What a builder is given: a call's arguments and state, already built."""

    args: tuple[Any, ...]
    state: Any
    reserve: Callable[[int], None]
    """Asks for the bytes of what is built, and refuses past the limit."""


Builder = Callable[[Call], Any]
AllowList = Mapping[str, Builder | None]
"""By `module.name`. None admits a name that is only ever an argument."""


def _skip(call: Call) -> None:
    """Stands for an object that is never built, nor even looked into."""


class Tolerant(dict[str, Builder | None]):
    """An allow-list under which an object of any other type becomes None, instead of making the file unusable."""

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> Builder:
        return _skip


@dataclass(frozen=True)
class Name:
    """An admitted global."""

    name: str

    def __call__(self, *args: Any) -> "_Pending":
        if len(args) > MOST_ARGUMENTS:
            raise pickle.UnpicklingError(f"`{self.name}` is given {len(args):,} arguments")
        if self.name in ("copy_reg._reconstructor", "copyreg._reconstructor"):
            return _Pending(args[0].name, args[2:])
        return _Pending(self.name, args)


@dataclass(eq=False)
class _Pending:
    name: str
    args: tuple[Any, ...]
    state: Any = None
    items: dict[Any, Any] = field(default_factory=dict)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items[key] = value

    def __call__(self, *args: Any) -> "_Pending":
        return Name("the result of a call")(*args)

    def append(self, value: Any) -> None:
        self.items[len(self.items)] = value


@dataclass(frozen=True)
class Parsed:
    """A pickle whose calls are still pending."""

    value: Any
    persistent_ids: list[Any]


class _Unpickler(pickle._Unpickler):
    # The pure-Python unpickler: the C one allocates whatever a file declares, and its opcodes cannot be replaced.
    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = dict(pickle._Unpickler.dispatch)
    stack: list[Any]
    read: Callable[[int], bytes]

    def __init__(self, path: Path, stream: Stream, allowed: AllowList) -> None:
        super().__init__(stream, encoding="latin1")
        self.path, self.stream, self.allowed = path, stream, allowed
        self.tuples: dict[int, tuple[int, int, object]] = {}
        self.persistent_ids: list[Any] = []

    def find_class(self, module: str, name: str) -> Name:
        if f"{module}.{name}" not in self.allowed:
            wanted = f"{module}.{name}"[:80]
            raise BadFileError(self.path, f"the pickle needs `{wanted}`, and only arrays and plain values are loaded")
        return Name(f"{module}.{name}")

    def get_extension(self, code: int) -> None:
        raise pickle.UnpicklingError("it names a global by number")

    def persistent_load(self, pid: Any) -> _Pending:
        self.persistent_ids.append(pid)
        return self.find_class("persistent", "id")(pid)

    def build(self) -> None:
        state = self.stack.pop()
        if not isinstance(self.stack[-1], _Pending):
            raise pickle.UnpicklingError("state is given to a plain value")
        self.stack[-1].state = state
        if self.stack[-1].name == JOBLIB_ARRAY:
            self.stack[-1].args = (self.array_content(state),)

    def array_content(self, state: dict[str, Any]) -> Any:
        """joblib leaves only an array's description in the pickle, and writes its content straight after that."""
        dtype = build(self.path, Parsed(state["dtype"], []), self.allowed, LARGEST_TUPLE)
        if dtype.hasobject:
            return _Unpickler(self.path, self.stream, self.allowed).load()
        if not all(type(length) is int and 0 <= length < 1 << 48 for length in state["shape"]) or state["shape"][64:]:
            raise pickle.UnpicklingError("an array's shape is damaged")
        if state.get("numpy_array_alignment_bytes"):
            self.stream.read(self.stream.read(1)[0])
        size, start = math.prod(state["shape"]) * dtype.itemsize, self.stream.tell()
        content: bytes | memoryview
        if isinstance(self.stream, mmap.mmap):
            content = memoryview(self.stream)[start : start + size]
            self.stream.seek(start + len(content))
        else:
            content = self.stream.read(size)
        if len(content) < size:
            raise EOFError
        return content

    def new_object(self) -> None:
        args = self.stack.pop()
        self.stack[-1] = self.stack[-1](*args)

    def byte_array(self) -> None:
        self.stack.append(self.read(int.from_bytes(self.read(8), "little")))

    def measure_tuple(self) -> None:
        # Hashing a tuple, as a key, recurses without any guard: a deep one crashes Python and a shared one hangs it.
        made = self.stack[-1]
        inner = [self.tuples[id(item)] for item in made if id(item) in self.tuples]
        depth, size = 1 + max((d for d, _, _ in inner), default=0), len(made) + sum(s for _, s, _ in inner)
        if depth > DEEPEST_NESTING or size > LARGEST_TUPLE:
            raise RecursionError
        self.tuples[id(made)] = depth, size, made


def _measured(load: Callable[[Any], None]) -> Callable[[_Unpickler], None]:
    def load_and_measure(unpickler: _Unpickler) -> None:
        load(unpickler)
        unpickler.measure_tuple()

    return load_and_measure


_Unpickler.dispatch |= {
    pickle.BUILD[0]: _Unpickler.build,
    pickle.NEWOBJ[0]: _Unpickler.new_object,
    pickle.BYTEARRAY8[0]: _Unpickler.byte_array,
    # Sets are read as lists, as in the protocols that have no opcode for them, so that their items are built too.
    pickle.EMPTY_SET[0]: _Unpickler.dispatch[pickle.EMPTY_LIST[0]],
    pickle.ADDITEMS[0]: _Unpickler.dispatch[pickle.APPENDS[0]],
    pickle.FROZENSET[0]: _Unpickler.dispatch[pickle.LIST[0]],
    **{
        code[0]: _measured(_Unpickler.dispatch[code[0]])
        for code in (pickle.TUPLE, pickle.TUPLE1, pickle.TUPLE2, pickle.TUPLE3)
    },
}


def unpickle(path: Path, stream: Stream, allowed: AllowList, limit: int) -> Any:
    """The next pickle in an in-memory `stream`. What it builds may take `limit` bytes in all."""
    return build(path, parse(path, stream, allowed), allowed, limit)


def parse(path: Path, stream: Stream, allowed: AllowList) -> Parsed:
    unpickler = _Unpickler(path, stream, allowed)
    with decoding(path, "a readable pickle"):
        try:
            return Parsed(unpickler.load(), unpickler.persistent_ids)
        except (EOFError, IndexError, KeyError, struct.error):
            raise pickle.UnpicklingError("it is damaged or cut short") from None


def build(path: Path, parsed: Parsed, allowed: AllowList, limit: int) -> Any:
    built: dict[int, tuple[Any, int, int]] = {}
    reserved = deepest = 0

    def reserve(size: int) -> None:
        nonlocal reserved
        reserved += max(size, 0)
        require_size(path, "its content", reserved, limit)

    def resolve(value: Any, depth: int) -> Any:
        nonlocal deepest
        if not isinstance(value, _Pending | list | tuple | dict):
            return value
        # Lists that share their items can be tiny and flat in the file, yet vast or deep for whoever walks them.
        made, size, height = built.get(id(value), (None, 0, 0))
        if depth + height > DEEPEST_NESTING:
            raise RecursionError
        reserve(size)
        if id(value) not in built:
            before, outside, deepest = reserved, deepest, depth
            reserve(0 if isinstance(value, _Pending) else 8 * len(value))
            made = make(value, depth + 1)
            height, deepest = deepest - depth, outside
            built[id(value)] = made, reserved - before, height
        deepest = max(deepest, depth + height)
        return made

    def make(value: Any, depth: int) -> Any:
        if isinstance(value, dict):
            return {resolve(key, depth): resolve(item, depth) for key, item in value.items()}
        if not isinstance(value, _Pending):
            return type(value)(resolve(item, depth) for item in value)
        builder = allowed[value.name]
        if builder is _skip:
            return None
        if builder is None:
            raise TypeError(f"`{value.name}` is called")
        made = builder(Call(resolve(value.args, depth), resolve(value.state, depth), reserve))
        require_few_empty_rows(getattr(made, "shape", ()))
        return made | resolve(value.items, depth) if value.items else made

    with decoding(path, "a readable pickle"):
        return resolve(parsed.value, 0)
