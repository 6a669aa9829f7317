"""Redacted copies of output that was shortened, each with a manifest of what was done to it."""

import hashlib
import os
import re
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from scrimp.core.errors import ScrimpError
from scrimp.system import inbox
from scrimp.system.files import private_folder, private_opener, write_atomically
from scrimp.system.folders import data_folder

MAX_AGE_S = 30 * 86_400
MAX_TOTAL_BYTES = 500_000_000
MAX_BYTES = 50_000_000  # of one receipt
_PRUNE_EVERY_S = 3600
_PRUNE_EVERY_BYTES = 10_000_000
_BLOCK = 4096  # the least that a file takes on disk
_ID = re.compile(r"[0-9a-f]{4,64}")


class Manifest(Struct):
    """Sizes and hashes are of redacted text: a hash of the raw text could give a secret away."""

    id: str
    at: float
    origin: str
    transforms: list[str]
    full_bytes: int
    stored_bytes: int
    stored_sha256: str
    shown_bytes: int | None = None
    shown_sha256: str | None = None
    exit_code: int | None = None


def manifest_hash(manifest: Manifest) -> str:
    """It covers the origin and the text's hash, and is all that the journal keeps of them."""
    return hashlib.sha256(msgspec.json.encode(manifest)).hexdigest()


def new_id() -> str:
    return os.urandom(4).hex()


def receipts_folder() -> Path:
    return data_folder() / "receipts"


def receipt_path(id: str) -> Path:
    """The plain text, which any tool can read."""
    if not _ID.fullmatch(id):
        raise ScrimpError(f"{id!r} is not a receipt's id. `scrimp receipts` lists them.")
    return receipts_folder() / f"{id}.txt"


class Receipt:
    """Written as the output arrives. Its methods raise OSError."""

    def __init__(self, id: str) -> None:
        self.id = id
        self._path = receipt_path(id)
        private_folder(self._path.parent)
        self._draft = self._path.with_suffix(f".{new_id()}.part")
        self._file = open(self._draft, "wb", opener=private_opener)  # noqa: SIM115
        self._stored, self._shown = hashlib.sha256(), hashlib.sha256()
        self._full_bytes = self._shown_bytes = 0

    @property
    def whole(self) -> bool:
        return self._full_bytes <= MAX_BYTES

    def add(self, redacted: bytes, shown: bytes = b"") -> None:
        stored = redacted[: max(MAX_BYTES - self._full_bytes, 0)]
        self._file.write(stored)
        self._stored.update(stored)
        self._shown.update(shown)
        self._full_bytes += len(redacted)
        self._shown_bytes += len(shown)

    def finish(self, origin: str, transforms: list[str], exit_code: int | None = None) -> Path:
        self._file.close()
        os.replace(self._draft, self._path)
        stored = min(self._full_bytes, MAX_BYTES)
        manifest = Manifest(
            self.id,
            time.time(),
            origin,
            transforms,
            self._full_bytes,
            stored,
            self._stored.hexdigest(),
            self._shown_bytes or None,
            self._shown.hexdigest() if self._shown_bytes else None,
            exit_code,
        )
        inbox.leave("receipt", {"id": self.id, "manifest_sha256": manifest_hash(manifest)})
        write_atomically(self._path.with_suffix(".json"), msgspec.json.encode(manifest))
        with suppress(OSError):
            _prune_when_due(stored)
        return self._path

    def discard(self) -> None:
        with suppress(OSError):
            self._file.close()
        with suppress(OSError):
            self._draft.unlink()


def save_receipt(
    id: str, redacted_text: bytes, origin: str, transforms: list[str], shown: bytes = b""
) -> Path:
    """`origin` must be redacted too. Gives the text's path, or raises OSError."""
    receipt = Receipt(id)
    try:
        receipt.add(redacted_text, shown)
        return receipt.finish(origin, transforms)
    finally:
        receipt.discard()


def renew_receipt(id: str) -> bool:
    """Makes it the last to be pruned. False if it is gone."""
    path = receipt_path(id)
    try:
        os.utime(path)
        os.utime(path.with_suffix(".json"))
    except FileNotFoundError:
        return False
    return True


def read_receipt(id: str) -> tuple[Manifest, bytes]:
    """The id may have been copied with the bracket that ends its line."""
    path = receipt_path(id := id.strip().removesuffix("]").lower())
    try:
        return _manifest(path.with_suffix(".json")), path.read_bytes()
    except FileNotFoundError:
        raise ScrimpError(
            f"No receipt has the id {id}; old ones are pruned. `scrimp receipts` lists the rest."
        ) from None
    except (OSError, msgspec.DecodeError) as error:
        raise ScrimpError(f"Cannot read the receipt {path}: {error}.") from None


def list_receipts() -> list[Manifest]:
    """The newest first."""
    manifests = []
    for path in receipts_folder().glob("*.json"):
        with suppress(OSError, msgspec.DecodeError):
            manifests.append(_manifest(path))
    return sorted(manifests, key=lambda manifest: -manifest.at)


def _manifest(path: Path) -> Manifest:
    return msgspec.json.decode(path.read_bytes(), type=Manifest)


def _prune_when_due(added: int) -> None:
    """The tally holds the time of the last pruning, then a byte for each block stored since."""
    tally = receipts_folder() / ".tally"
    with open(tally, "a+b", opener=private_opener) as file:
        file.write(b"." * (added // _BLOCK + 2))
        full = file.tell() * _BLOCK > _PRUNE_EVERY_BYTES
        file.seek(0)
        last = file.readline(20).strip()
    if full or not last.isdigit() or abs(time.time() - int(last)) > _PRUNE_EVERY_S:
        write_atomically(tally, b"%d\n" % time.time())
        _prune()


def _prune() -> None:
    files = []
    for path in receipts_folder().glob("[0-9a-f]*"):
        with suppress(OSError):
            status = path.stat()
            files.append((status.st_mtime, status.st_size + _BLOCK, path))
    total = 0
    for changed, size, path in sorted(files, reverse=True):
        total += size
        if total > MAX_TOTAL_BYTES or time.time() - changed > MAX_AGE_S:
            for each in (path, path.with_suffix(".json")):
                with suppress(OSError):
                    each.unlink()
