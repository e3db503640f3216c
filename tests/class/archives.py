"""Writes the archives that no ordinary tool would, each as one student's: archives.py FOLDER WORK.

WORK holds a whole submission. Whatever tries to leave its folder aims at FOLDER's parent.
"""

import io
import sys
import tarfile
import zipfile
from pathlib import Path

folder, work = Path(sys.argv[1]), Path(sys.argv[2])
files = {path.name: path.read_bytes() for path in work.glob("*.c")}
MB = 1 << 20


def zipped(entries):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in entries.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def save(name, data):
    (folder / f"{name}.zip").write_bytes(data)


outside = folder.resolve().parent
save(
    "climber",
    zipped(files | {"../" * 20 + f"{outside}/escaped.c": b"", f"{outside}/escaped2.c": b""}),
)
save("windows", zipped({f"hw\\07_optimizers\\{name}": text for name, text in files.items()}))
save("bomb", zipped({f"{i}.c": bytes(50 * MB) for i in range(3)}))
save("swarm", zipped({f"{i}": b"" for i in range(50001)}))
save("cut", zipped(files)[:-40])

nest = zipped(files)
for _ in range(20):
    nest = zipped({"inner.zip": nest})
save("nest", nest)

locked = bytearray(zipped({"clip.c": files["clip.c"]}))
locked[6] |= 1  # the flag for a password, in the entry and in the directory
locked[locked.rindex(b"PK\1\2") + 8] |= 1
save("locked", locked)

with tarfile.open(folder / "linker.tar.gz", "w:gz") as tar:
    link = tarfile.TarInfo("clip.c")
    link.type, link.linkname = tarfile.SYMTYPE, str((work / "clip.c").resolve())
    tar.addfile(link)
