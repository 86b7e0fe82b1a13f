"""Replace a file in one step."""

import os
import secrets
import shutil
from pathlib import Path

_DESCRIPTORS = Path("/dev/fd")
_MOST_LINKS = 64
_NAME_KEPT = 24  # characters of up to 4 bytes, where a name may have 255 bytes


def _is_descriptor(path: Path) -> bool:
    """As /dev/stdout is. It may lead to a regular file, which its holder is still writing."""
    for _ in range(_MOST_LINKS):
        if os.path.realpath(path.parent) == os.path.realpath(_DESCRIPTORS):
            return True
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return False


def replaceable_file(path: str | os.PathLike[str]) -> Path:
    """Where `path` leads, if that is a regular file or can become one."""
    given = Path(path)
    if (given.exists() and not given.is_file()) or _is_descriptor(given):
        raise OSError(f"cannot write {given}: it is not a regular file, so it cannot be replaced")
    target = Path(os.path.realpath(given))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {given}: its folder does not exist")
    return target


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Whenever the writer dies, `path` holds the old content or the new."""
    target = replaceable_file(path)
    draft = target.with_name(f".{target.name[:_NAME_KEPT]}.{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            if os.name == "posix" and target.exists():  # Windows cannot delete a read-only draft
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:  # it names the draft, of which the caller knows nothing
        reason = error.strerror
        if os.name == "nt" and isinstance(error, PermissionError) and error.filename2:
            reason = "another program has it open, or it is read-only"
        raise OSError(error.errno, f"cannot write {os.fspath(path)}: {reason}") from error
    finally:
        draft.unlink(missing_ok=True)
