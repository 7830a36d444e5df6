"""Adds a small conda package to a channel: publish.py FOLDER NAME VERSION PROGRAM [DEPENDENCY...]

Its program prints its name, version and prefix. Its link script must never run.
"""

import hashlib
import io
import json
import pathlib
import sys
import tarfile

channel, name, version, program, *depends = sys.argv[1:]
channel = pathlib.Path(channel)
placeholder = "/opt/anaconda1anaconda2anaconda3"
files = {
    f"bin/{program}": f"#!/bin/sh\necho {name} {version} {placeholder}\n",
    f"bin/.{name}-post-link.sh": f"#!/bin/sh\ntouch {channel}/script-ran\n",
}
index = dict(name=name, version=version, build="0", build_number=0, depends=depends, subdir="noarch")
common = dict(path_type="hardlink", file_mode="text", prefix_placeholder=placeholder)
paths = [dict(_path=path, **common) for path in files]
files["info/index.json"] = json.dumps(index)
files["info/paths.json"] = json.dumps(dict(paths_version=1, paths=paths))

for subdir in ["noarch", "linux-64", "linux-aarch64"]:
    if not (channel / subdir).exists():
        (channel / subdir).mkdir(parents=True)
        (channel / subdir / "repodata.json").write_text('{"packages": {}}')
archive = channel / "noarch" / f"{name}-{version}-0.tar.bz2"
with tarfile.open(archive, "w:bz2") as tar:
    for path, text in files.items():
        entry = tarfile.TarInfo(path)
        entry.size, entry.mode = len(text), 0o755
        tar.addfile(entry, io.BytesIO(text.encode()))

content, listing = archive.read_bytes(), channel / "noarch/repodata.json"
repodata = json.loads(listing.read_text())
digest = hashlib.sha256(content).hexdigest()
repodata["packages"][archive.name] = dict(index, sha256=digest, size=len(content))
listing.write_text(json.dumps(repodata))
