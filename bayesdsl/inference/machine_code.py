"""Compiles a loop with numba, keeps the machine code on disk, and loads it.

numba takes half a second to import, and a second to compile. So another process does that while the
calls go on. Loading its object file needs only llvmlite, which is numba's back end.
"""

from __future__ import annotations

import ctypes
import hashlib
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType
from typing import IO, Any, cast

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from bayesdsl.grammars import cache_folder

_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_char_p, ctypes.c_char_p)
# No array is numba's own, so this function of its runtime is never called.
_NO_FREEING = "define void @NRT_MemInfo_call_dtor(i8* %owner) { ret void }"
_PATIENCE = 30  # Seconds.
_C_LIBRARY = frozenset(["exp", "log", "sqrt", "floor", "ceil", "fmod"])


class MachineCode:
    """A loop for the `kinds` of arguments that `jit` tells apart.

    `function` takes the same words twice, to read as numbers and as addresses. It is None until
    code has been loaded. No lock is taken, so a fork finds none held, and a race only repeats work.
    """

    def __init__(self, loop: FunctionType, kinds: tuple[Any, ...]) -> None:
        self._loop, self._kinds = loop, kinds
        self.function: Callable[[bytes, bytes], float] | None = None
        self._child: tuple[subprocess.Popen[bytes], IO[bytes]] | None = None

    def look(self) -> None:
        """Loads the code if it is on disk, or if the other process has delivered it."""
        with suppress(OSError):
            self._load(self._path.read_bytes())
        if self._child and self._child[0].poll() is not None and not self.function:
            self._child[1].seek(0)
            self._load(self._child[1].read())

    def wait(self) -> None:
        """Loads the code, and compiles it in this process if no other does."""
        if self._child:
            with suppress(subprocess.TimeoutExpired):
                self._child[0].wait(_PATIENCE)
            self.look()
        if not self.function:
            self._load(self.compile())

    def start(self) -> bool:
        """Has another process compile, unless one has already. Returns whether one is at work."""
        # In an application that embeds Python, `sys.executable` may be the application.
        if not self._child and Path(sys.executable or "").name.lower().startswith("python"):
            program = f"from {__name__} import _serve; _serve()"
            request = pickle.dumps((self._loop, self._kinds)).hex()
            with suppress(OSError):
                output = tempfile.TemporaryFile()  # noqa: SIM115
                child = subprocess.Popen(
                    [sys.executable, "-P", "-c", program, request],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.DEVNULL,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                )
                self._child = child, output
        return self._child is not None and self._child[0].poll() is None

    @cached_property
    def _entry(self) -> tuple[str, dict[str, Any]]:
        """The source of a C function that reads the arguments from words, and the names in it."""
        names: dict[str, Any] = {"np": np, "loop": self._loop}
        places = iter(range(sys.maxsize))

        def text(kind: Any, *parts: Any) -> str:
            if kind is np.ndarray:
                if not parts[2]:
                    raise TypeError("an array is not C-contiguous")
                address = next(places)
                shape = "".join(f"words[{next(places)}], " for _ in range(parts[1]))
                return f"carray(addresses[{address}], ({shape}), np.{parts[0].name})"
            if kind in (None, bool, int):
                return f"{kind.__name__}(words[{next(places)}])" if kind else repr(parts[0])
            names[kind.__name__] = kind
            return f"{kind.__name__}({', '.join(text(*part) for part in parts)})"

        call = f"loop({', '.join(text(*kind) for kind in self._kinds)})"
        is_void = self._loop.__annotations__["return"] in (None, "None")
        body = f"{call}; return 0.0" if is_void else f"return {call}"
        return f"def entry(words, addresses): {body}", names

    @cached_property
    def _path(self) -> Path:
        """Named after all that the machine code depends on, so that it is never out of date."""
        parts = [
            list(_contents(each.__code__)) if isinstance(each, FunctionType) else repr(each)
            for each in _reached(self._loop)
        ]
        key = parts, self._entry[0], self._liberties, llvmlite.__version__, _processor()
        name = hashlib.sha256(repr(key).encode()).hexdigest()[:32]
        return Path(cache_folder(), f"{self._loop.__name__.strip('_')}-{name}.code")

    @property
    def _liberties(self) -> list[str]:
        return list(self._loop.__globals__.get("FAST_MATH", {}).get(self._loop, ()))

    def _seal(self, code: bytes) -> bytes:
        return hashlib.sha256(self._path.name.encode() + code).digest()

    def compile(self) -> bytes:
        """An object file after its checksum. It is also kept on disk, if it can be."""
        import numba
        from numba import types

        options = {"error_model": "numpy", "fastmath": set(self._liberties), "forceinline": True}
        source, names = self._entry
        scope = dict(self._loop.__globals__)
        for each in _reached(self._loop):
            if isinstance(each, FunctionType):
                copy = FunctionType(each.__code__, scope)
                scope[each.__name__] = numba.njit(_nrt=False, **options)(copy)
        scope |= names | {"carray": numba.carray, "loop": scope[self._loop.__name__]}
        exec(source, scope)
        signature = types.float64(types.CPointer(types.intp), types.CPointer(types.voidptr))
        entry = numba.cfunc(signature, **options)(scope["entry"])
        module = llvm.parse_assembly(entry.inspect_llvm())
        module.link_in(llvm.parse_assembly(_NO_FREEING))
        module.get_function(entry.native_name).name = "entry"
        # LLVM ends the process where it cannot find a function.
        lacking = {f.name for f in module.functions if f.is_declaration and "llvm." not in f.name}
        if not lacking <= _C_LIBRARY:
            raise TypeError(f"{self._loop.__name__} needs {sorted(lacking)}")
        code: bytes = _machine().emit_object(module)
        with suppress(OSError):
            self._path.write_bytes(self._seal(code) + code)
        return self._seal(code) + code

    def _load(self, sealed: bytes) -> None:
        """A file that is damaged or half written is passed over."""
        if sealed[:32] == self._seal(code := sealed[32:]):
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
            address = engine.get_function_address("entry")
            engine.detach()  # The code stays to the end, since a thread may still be in it at exit.
            self.function = _PROTOTYPE(address)


def _serve() -> None:
    sys.stdout.buffer.write(MachineCode(*pickle.loads(bytes.fromhex(sys.argv[1]))).compile())


def _contents(code: CodeType) -> Iterator[object]:
    yield code.co_code
    yield from code.co_names
    for constant in code.co_consts:
        yield from _contents(constant) if isinstance(constant, CodeType) else [constant]


def _reached(function: FunctionType) -> Iterator[object]:
    """A function, and the functions and the numbers of its module that it uses."""
    yield function
    for name in _contents(function.__code__):
        if isinstance(found := function.__globals__.get(cast(str, name)), FunctionType):
            yield from _reached(found)
        elif isinstance(found, int | float):
            yield found


@cache
def _processor() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def _machine() -> llvm.TargetMachine:
    triple, name, features = _processor()
    target = llvm.Target.from_triple(triple)
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(name, features, 3, relocation, jit=True)
