"""A digest of a trial, and of all that it refers to, which is the same in every process.

A pickle would not do: it names a function without its body, and orders sets by chance.
"""

import copyreg
import dis
import functools
import hashlib
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

_ATOMS = (type(None), type(...), bool, int, float, complex, str)


def fingerprint(value: object) -> str:
    walk = _Walk(_package_of(value))
    return walk.digest([walk.digest(value), *walk.module_attributes()]).hex()


def _package_of(value: Any) -> str:
    while isinstance(value, functools.partial):
        value = value.func
    return str(getattr(value, "__module__", "")).partition(".")[0] if callable(value) else ""


def _is_installed(filename: str) -> bool:
    path = Path(filename)
    return (
        filename in ("built-in", "frozen")
        or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        or path.is_relative_to(sysconfig.get_path("stdlib"))
    )


class _Walk:
    """The user's code counts by its contents, and installed libraries by name."""

    def __init__(self, own_package: str) -> None:
        self._own_package = own_package
        # Each value is kept beside its digest, so that its id is not reused.
        self._seen: dict[int, tuple[object, bytes]] = {}
        self._depth = 0
        self._modules: dict[str, ModuleType] = {}
        self._names: set[str] = set()

    def digest(self, value: Any) -> bytes:
        if type(value) in _ATOMS:
            value = (hex(value) if type(value) is int else ascii(value)).encode()
            return hashlib.sha256(b"atom " + value).digest()
        if type(value) is bytes:
            return hashlib.sha256(b"bytes " + value).digest()
        if id(value) not in self._seen:
            self._depth += 1
            self._seen[id(value)] = value, self.digest(f"cycle to depth {self._depth}")
            hasher = hashlib.sha256(type(value).__qualname__.encode())
            for part in self._parts(value):
                hasher.update(self.digest(part))
            self._seen[id(value)] = value, hasher.digest()
            self._depth -= 1
        return self._seen[id(value)][1]

    def module_attributes(self) -> Iterator[object]:
        """The attributes of the user's modules that any of the code names, as in `helpers.draw`."""
        done: set[tuple[str, str]] = set()
        while pending := self._named_attributes() - done:
            for key, name in sorted(pending):
                yield name, self.digest(vars(self._modules[key])[name])
            done |= pending

    def _named_attributes(self) -> set[tuple[str, str]]:
        modules = self._modules.items()
        return {(key, name) for key, module in modules for name in self._names & vars(module).keys()}

    def _is_users(self, module_name: str) -> bool:
        package = module_name.partition(".")[0]
        if package in ("__main__", self._own_package):
            return True
        module = sys.modules.get(package)
        spec = getattr(module, "__spec__", None) if module else importlib.util.find_spec(package or "_")
        if spec is None:
            return True
        places = [spec.origin] if spec.origin else spec.submodule_search_locations or []
        return package != "condbias" and not any(map(_is_installed, places))

    def _parts(self, value: Any) -> Any:
        kind = type(value)
        if kind in (list, tuple):
            return value
        if kind in (dict, MappingProxyType):
            return list(value.items())
        if isinstance(value, set | frozenset):
            return sorted(map(self.digest, value))
        if kind is np.ndarray:
            data = value.tolist() if value.dtype.hasobject else value.tobytes()
            return str(value.dtype), value.shape, data
        if kind is FunctionType:
            return self._function_parts(value)
        if kind is CodeType:
            return self._code_parts(value)
        if isinstance(value, type):
            return self._class_parts(value)
        if isinstance(value, ModuleType):
            if self._is_users(value.__name__):
                self._modules[value.__name__] = value
            return [value.__name__]
        return self._object_parts(value)

    def _code_parts(self, code: CodeType) -> Any:
        """No file name or line number, so that a trial can move and gain comments."""
        self._names.update(code.co_names)
        arguments = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_varnames
        return code.co_code, code.co_consts, code.co_names, code.co_exceptiontable, arguments

    def _function_parts(self, function: FunctionType) -> Any:
        namespace, code = function.__globals__, function.__code__
        if not self._is_users(str(namespace.get("__name__", "__main__"))):
            inner = getattr(function, "__wrapped__", function.__closure__)
            return function.__module__, function.__qualname__, inner
        instructions = list(_instructions(code))
        names = sorted({step.argval for step in instructions if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")})
        return (
            code,
            function.__defaults__,
            function.__kwdefaults__,
            function.__closure__,
            vars(function),
            {name: namespace[name] for name in names if name in namespace},
            list(self._imported(instructions, namespace.get("__package__"))),
        )

    def _imported(self, instructions: list[dis.Instruction], package: str | None) -> Iterator[ModuleType]:
        """The user's modules that a function imports in its body."""
        for position, step in enumerate(instructions):
            if step.opname != "IMPORT_NAME":
                continue
            level, members = (earlier.argval for earlier in instructions[position - 2 : position])
            try:
                name = importlib.util.resolve_name("." * level + step.argval, package)
                if self._is_users(name):
                    yield __import__(name, fromlist=members)
            except ImportError:
                continue  # The trial may guard this import; otherwise it fails there, more clearly.

    def _class_parts(self, kind: type) -> Any:
        if not self._is_users(kind.__module__):
            return kind.__module__, kind.__qualname__
        # Python's own double-underscore data holds line numbers and caches.
        members = {
            name: member
            for name, member in vars(kind).items()
            if not name.startswith("__") or isinstance(member, FunctionType | staticmethod)
        }
        return kind.__qualname__, kind.__bases__, members

    def _object_parts(self, value: Any) -> Any:
        kind = type(value)
        if kind is CellType:
            try:
                return [value.cell_contents]
            except ValueError:
                return []
        if kind is MethodType:
            return value.__func__, value.__self__
        if kind is property:
            return [value.fget]
        if kind in (staticmethod, classmethod):
            return [value.__func__]
        if kind is functools.cached_property:
            return [value.func]
        if callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
            # A library's wrapper, such as a cache or a compiled function, changes as it is used.
            return kind, vars(value) if self._is_users(kind.__module__) else value.__wrapped__
        if kind is np.random.RandomState:
            return []  # SciPy's distributions hold NumPy's global one, which each process seeds afresh.
        try:
            reducer = copyreg.dispatch_table.get(kind)
            recipe = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            return [kind]  # Locks, open files and the like are not data.
        if isinstance(recipe, str):
            return kind, recipe
        return [kind, *(list(part) if isinstance(part, Iterator) else part for part in recipe)]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
