"""Makes the archives that a page unpacks. It runs in Pyodide, while the site is being built.

They hold bytecode, since compiling would take a browser several times as long as loading.
"""

import marshal
import sys
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

UNUSED_FOLDERS = {"tests", "testing", "f2py", "include", "_examples", "__pycache__"}
UNUSED_ENDINGS = {".pyi", ".pxd", ".a"}


def pack(files: dict[str, bytes], target: str, *, compiles=lambda name: True) -> None:
    with ZipFile(target, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            if name.endswith(".py") and compiles(name):
                code = compile(content, name, "exec", dont_inherit=True)
                archive.writestr(f"{name}c", MAGIC_NUMBER + bytes(12) + marshal.dumps(code))
            else:
                archive.writestr(name, content)


def is_used(path: Path) -> bool:
    return UNUSED_FOLDERS.isdisjoint(path.parts) and path.suffix not in UNUSED_ENDINGS


def unzipped(path: Path | str) -> dict[str, bytes]:
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def files_in(folder: Path, package: str) -> dict[str, bytes]:
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and is_used(path))
    return {f"{package}/{path.relative_to(folder)}": path.read_bytes() for path in paths}


def pack_libraries() -> None:
    for wheel in Path("/wheels").glob("*.whl"):
        files = {name: content for name, content in unzipped(wheel).items() if is_used(Path(name))}
        pack(files, f"/libraries/{wheel.name.partition('-')[0]}.zip")


def pack_package() -> None:
    """Runs a program first, which makes the parser's tables and shows what a start imports."""
    files = files_in(Path("/checkout/bayesdsl"), "bayesdsl")
    pack(files | files_in(Path("/checkout/grammar"), "bayesdsl/grammar"), "/tmp/first.zip")
    with ZipFile("/tmp/first.zip") as archive:
        archive.extractall("/tmp/site")
    sys.path += ["/tmp/site", "/libraries/lark.zip"]

    from bayesdsl.frontends.playground import Playground
    from bayesdsl.render.html import stylesheet

    request = '{"kind": "run", "text": "x ~ uniform(1..2); query P(x = 1)", "view": [0, 0], '
    list(Playground().handle(request + '"parameters": {}, "clicks": []}'))
    Path("/site/results.css").write_text(stylesheet(), encoding="utf-8")
    tables = Path("/tmp/site").rglob("*.lalr")
    made = {str(path.relative_to("/tmp/site")): path.read_bytes() for path in tables}
    pack(unzipped("/tmp/first.zip") | made, "/site/python/bayesdsl.zip")

    loaded = {getattr(module, "__file__", None) for module in sys.modules.values()}
    library = next(path for path in sys.path if path.endswith(".zip"))
    target = "/site/python/python_stdlib.zip"
    pack(unzipped(library), target, compiles=lambda name: f"{library}/{name}" in loaded)
