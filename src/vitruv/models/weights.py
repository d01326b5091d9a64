"""Where a model's file comes from: the user, or its official source, once."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

from vitruv.cache import cache_folder
from vitruv.digest import file_digest
from vitruv.errors import SetupError
from vitruv.formats.files import require_file
from vitruv.formats.writing import write_whole
from vitruv.models.extras import needing


@dataclass(frozen=True)
class Weights:
    path: Path
    sha256: str


@dataclass(frozen=True)
class Source:
    role: str
    flag: str
    file: str
    licence: str
    sha256: str
    repository: str = ""
    """On the Hugging Face hub."""
    revision: str = ""
    url: str = ""

    def get(self, given: Path | None) -> Weights:
        path = given or self._official()
        require_file(path)
        found = file_digest(path) or ""
        if not given and found != self.sha256:
            raise SetupError(
                f"{path} is not the official {self.role}: its SHA-256 is {found}, and should be {self.sha256}.\n"
                f"Delete it, so that it is downloaded again. To use it all the same, give it as {self.flag} FILE."
            )
        return Weights(path, found)

    def _official(self) -> Path:
        with needing("models", f"Downloading the {self.role}"):
            import huggingface_hub

        origin = self.url or f"the Hugging Face repository {self.repository}"
        path = cache_folder() / "weights" / self.file
        if self.repository:
            cached = huggingface_hub.try_to_load_from_cache(self.repository, self.file, revision=self.revision)
            if isinstance(cached, str):
                return Path(cached)
        elif os.path.isfile(path):
            return path
        print(f"Downloading the {self.role} from {origin}. Licence: {self.licence}.", file=sys.stderr, flush=True)
        try:
            if self.repository:
                return Path(huggingface_hub.hf_hub_download(self.repository, self.file, revision=self.revision))
            _download(self.url, path)
        except Exception as error:  # two HTTP libraries and the disk, with no common base
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            raise SetupError(
                f"The {self.role} could not be downloaded: {cause}\n"
                f"Fetch {self.file} from {origin} by other means, and give it as {self.flag} FILE."
            ) from None
        return path


def _download(url: str, path: Path) -> None:
    """For a small file. One whole read is what makes urllib notice a download that is cut short."""
    with urlopen(url, timeout=60) as response:
        content = response.read()
    write_whole(path, content)


DETECTOR = Source(
    "face detector",
    "--detector",
    "mobilenet0.25_Final.pth",
    "MIT",
    "2979b33ffafda5d74b6948cd7a5b9a7a62f62b949cef24e95fd15d2883a65220",
    url="https://github.com/elliottzheng/face-detection/releases/download/0.0.1/mobilenet0.25_Final.pth",
)
EMBEDDER = Source(
    "face embedder",
    "--embedder",
    "glintr100.onnx",
    "InsightFace's, for non-commercial research only",
    "4ab1d6435d639628a6f3e5008dd4f929edf4c4124b1a7169e1048f9fef534cdf",
    repository="DIAMONIK7777/antelopev2",
    revision="ba0c3e10f4548361eb9a63265d87ce1140ab5a05",
)
HPS = Source(
    "HPS v2.1 model",
    "--hps",
    "HPS_v2.1_compressed.pt",
    "Apache-2.0",
    "c57a38fb4a2f7e7c15bf00da2ea377cdf165448b4dd1052a484c215a998c9837",
    repository="xswu/HPSv2",
    revision="697403c78157020a1ae59d23f111aa58ced35b0a",
)
