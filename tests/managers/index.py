"""Writes a Python package index into the current folder. `marker` comes only as source."""

import datetime, hashlib, io, json, pathlib, tarfile, zipfile

LONG_AGO = "2020-01-01T00:00:00Z"
NOW = datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
BACKEND = """
import shutil
def build_wheel(folder, *_, **__):
    open("/workspaces/shop/script-ran", "w").close()
    shutil.copy("built.zip", folder + "/marker-1.0.0-py3-none-any.whl")
    return "marker-1.0.0-py3-none-any.whl"
"""
BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def metadata(name, version):
    return f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n"


def wheel(name, version):
    packed, info = io.BytesIO(), f"{name}-{version}.dist-info"
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(f"{name}.py", f"print('{name} {version}')")
        archive.writestr(f"{info}/METADATA", metadata(name, version))
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", f"{name}.py,,\n{info}/METADATA,,\n{info}/WHEEL,,\n{info}/RECORD,,\n")
    return f"{name}-{version}-py3-none-any.whl", packed.getvalue()


def source(name, version):
    packed = io.BytesIO()
    files = {"PKG-INFO": metadata(name, version), "pyproject.toml": BUILD_SYSTEM, "backend.py": BACKEND}
    files = {path: text.encode() for path, text in files.items()} | {"built.zip": wheel(name, version)[1]}
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return f"{name}-{version}.tar.gz", packed.getvalue()


pages = {}
for pack, name, version, time in [
    (wheel, "six", "1.16.0", LONG_AGO),
    (wheel, "fresh", "1.0.0", LONG_AGO),
    (wheel, "fresh", "1.1.0", NOW),
    (source, "marker", "1.0.0", LONG_AGO),
]:
    file, content = pack(name, version)
    pathlib.Path(file).write_bytes(content)
    page = pages.setdefault(name, {"meta": {"api-version": "1.1"}, "name": name, "versions": [], "files": []})
    page["versions"].append(version)
    page["files"].append({
        "filename": file,
        "url": f"http://files.test:4874/{file}",
        "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
        "size": len(content),
        "upload-time": time,
    })
    pathlib.Path(name).write_text(json.dumps(page))
