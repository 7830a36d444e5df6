"""Makes a channel of the packages in micromamba's plans: mirror.py FOLDER PLAN..."""

import json
import pathlib
import subprocess
import sys

channel, *plans = map(pathlib.Path, sys.argv[1:])
indexes = {}
for plan in plans:
    for record in json.loads(plan.read_text())["actions"]["FETCH"]:
        name, subdir, url = record["fn"], record["subdir"], record.pop("url")
        del record["channel"]
        file = channel / subdir / name
        if not file.exists():
            subprocess.run(["curl", "-fsSL", "--retry", "2", "--create-dirs", "-o", file, url], check=True)
        kind = "packages.conda" if name.endswith(".conda") else "packages"
        indexes.setdefault(subdir, {}).setdefault(kind, {})[name] = record
for subdir, index in indexes.items():
    (channel / subdir / "repodata.json").write_text(json.dumps(index))
