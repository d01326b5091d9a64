"""`vitruv testbench fetch`: the official bench, from its authors and the face data sets to the user's machine."""

import hashlib
import os
import re
import sys
import zipfile
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

from pydantic import Field

from vitruv.bench import METADATA
from vitruv.errors import IncompleteError, SetupError, counted, listing
from vitruv.formats.destinations import require_empty
from vitruv.formats.files import GIB
from vitruv.formats.text import read_json
from vitruv.harness.contract.workers import Workers
from vitruv.testbench.face_sets import FACE_SETS, Picking, import_datasets
from vitruv.testbench.outputs import save
from vitruv.testbench.poses import KEYPOINTS
from vitruv.testbench.step import Outcome, Step

REPOSITORY, COMMIT = "Qualcomm-AI-research/MultiHuman-Testbench", "ff9f1209a8d90d9ac42db87c7c319e8ee6a1d0db"
LICENCE, SAMPLES, POSES = (
    "MultiHuman-Testbench Dataset Research License 7.17.2025.pdf",
    f"data/{METADATA}",
    "data/poses.zip",
)
BLOBS = {
    LICENCE: "da1b6d5b2284ab9812e43c4262eae0ba08722f78",
    SAMPLES: "5a8bb7c631ddeccff9eccf0f22226d65f937b2e7",
    POSES: "593456b7d732bfa4bb242706c897bfa691981d53",
    KEYPOINTS: "fa1e22d508414c72776082c0443efe991fd666ea",
}
"""Each file's git object id in that commit."""
FACE = re.compile(r"data/faces/(\w+)_(\d+)\.jpg")
TERMS = f"""\
The metadata and poses of MultiHuman-Testbench are under Qualcomm's Data License Agreement - Research Use:
  https://github.com/{REPOSITORY}/blob/{COMMIT}/{quote(LICENCE)}
Downloading them accepts it. Read it first; this summary does not replace it:
  - Non-profit research inside your organisation only. No commercial use, of the data or of models made from it.
  - No publishing or passing on of the data, and no combining it with a third party's.
  - No research on facial recognition, and no attempt to identify anyone.
The faces come from these copies on the Hugging Face hub, and keep the terms of CelebA-HQ, FFHQ and SFHQ:
  {", ".join(faces.repository for faces in FACE_SETS.values())}
"""


class Fetch(Step):
    out: Path = Field(description="A new or empty folder, or an earlier fetch to continue.")
    accept_licence: bool = Field(False, description="You have read the licence, which this command shows, and agree.")
    no_faces: bool = Field(False, description="Leave the faces out. Task 4 needs none.")
    no_poses: bool = Field(False, description="Leave the poses out. Only Task 2 needs them.")
    mirror: str = Field(
        f"https://raw.githubusercontent.com/{REPOSITORY}/{COMMIT}",
        pattern=r"^https?://",
        description="A base URL that serves the official repository's files. Default: GitHub.",
    )

    def run(self, workers: Workers) -> Outcome:
        print(TERMS, file=sys.stderr, flush=True)
        if not self.accept_licence:
            raise SetupError("Nothing was fetched. If you agree to the licence, add --accept-licence.")
        if not os.path.isfile(self.out / LICENCE):
            require_empty(self.out, "Give --out a new or empty folder, or an earlier fetch.")
        if not self.no_faces:
            import_datasets()  # a missing extra shows before anything is fetched
        names = [LICENCE, SAMPLES] if self.no_poses else list(BLOBS)
        with workers.progress("Fetching the metadata", len(names)) as advance:
            for name in names:
                self._download(name)
                advance(1)
        samples = read_json(self.out / SAMPLES)
        fetched = [counted(len(samples), "sample")]
        if not self.no_poses:
            fetched.append(counted(self._unpack({sample["pose_image"] for sample in samples}), "pose"))
        if not self.no_faces:
            faces = {path for sample in samples for path in sample["people"]}
            for prefix, source in FACE_SETS.items():
                own = (found for path in faces if (found := FACE.fullmatch(path)) and found[1] == prefix)
                paths = {int(found[2]): self.out / found[0] for found in own}
                Picking(source, paths, self.out / f".{prefix}.shards.json").run(workers)
            fetched.append(counted(len(faces), "face"))
        return Outcome(f"{self.out} holds {listing(fetched)}, and the licence. Give it as --gt, and do not pass it on.")

    def _download(self, name: str) -> None:
        path, url = self.out / name, f"{self.mirror.rstrip('/')}/{quote(name)}"
        if os.path.isfile(path):
            if _blob_id(path.read_bytes()) != BLOBS[name]:
                raise SetupError(f"{path} is not the official file, and may hold your edits. Move it away.")
            return
        try:
            with urlopen(url, timeout=60) as response:
                content, lost = response.read(GIB), response.length
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, HTTPError):
                error.close()
            is_refused = isinstance(error, HTTPError) and error.code < 500 and error.code not in (408, 429)
            fault = SetupError if is_refused or isinstance(error, ValueError) else IncompleteError
            raise fault(f"{url} could not be fetched: {error}. --mirror names another source.") from None
        if lost:
            raise IncompleteError(f"The download of {url} was cut short.")
        if _blob_id(content) != BLOBS[name]:
            raise SetupError(
                f"{url} is not the file of commit {COMMIT[:7]}, so it was not saved. Try another --mirror."
            )
        save(path, content)

    def _unpack(self, poses: set[str]) -> int:
        """Only the pictures that the metadata names, wherever the archive has them."""
        with zipfile.ZipFile(self.out / POSES) as archive:
            members = {PurePosixPath(member).name: member for member in archive.namelist()}
            if absent := sorted(path for path in poses if PurePosixPath(path).name not in members):
                raise SetupError(f"{self.out / POSES} lacks {listing(absent)}. --no-poses fetches the rest.")
            for path in poses:
                if not os.path.isfile(self.out / path):
                    save(self.out / path, archive.read(members[PurePosixPath(path).name]))
        return len(poses)


def _blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()
