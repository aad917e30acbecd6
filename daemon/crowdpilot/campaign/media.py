"""Images, audio and video: URLs, or files that must lie inside one folder."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from crowdpilot import sdk

#: What browsers can show. No other file is ever served.
TYPES = {
    ".apng": "image/apng",
    ".avif": "image/avif",
    ".bmp": "image/bmp",
    ".gif": "image/gif",
    ".jfif": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
    ".aac": "audio/aac",
    ".flac": "audio/flac",
    ".m4a": "audio/mp4",
    ".mp3": "audio/mpeg",
    ".oga": "audio/ogg",
    ".ogg": "audio/ogg",
    ".opus": "audio/ogg",
    ".wav": "audio/wav",
    ".m4v": "video/mp4",
    ".mov": "video/quicktime",
    ".mp4": "video/mp4",
    ".ogv": "video/ogg",
    ".webm": "video/webm",
}
#: A folder's listing keeps these, so that they are refused by name and not silently left out.
_NEED_CONVERTING = {
    ".heic",
    ".heif",
    ".tif",
    ".tiff",
    ".aif",
    ".aiff",
    ".wma",
    ".avi",
    ".mkv",
    ".wmv",
}

#: The column of an item that comes from a folder.
FILE_COLUMN = "file"


def locate(folder: Path, cell: str) -> Path:
    """The file that a cell names, once links are followed."""
    name = cell.strip().replace("\\", "/")
    try:
        root = folder.resolve()
        path = (root / name).resolve()
        exists = path.is_file()
    except (OSError, ValueError, RuntimeError):
        raise sdk.InputError(f"{name!r:.80} is neither a file name nor a URL.") from None
    if not path.is_relative_to(root):
        raise sdk.InputError(
            f"{name!r} lies outside {root}. Move it there, or set media_folder under [site]."
        )
    if not exists:
        raise sdk.InputError(
            f"there is no file {name!r} in {root}. Mend the name, or set media_folder under [site]."
        )
    if path.suffix.lower() not in TYPES:
        raise sdk.InputError(f"browsers cannot show {name!r}. Convert it to PNG, JPEG, MP3 or MP4.")
    return path


def check(
    rows: Mapping[str, sdk.Cells], media: Mapping[str, sdk.Medium], folder: Path, source: str
) -> None:
    for column, medium in media.items():
        for key, cells in rows.items():
            cell = cells[column].strip()
            if not cell or sdk.is_url(cell):
                continue
            try:
                is_image = TYPES[locate(folder, cell).suffix.lower()].startswith("image")
                if is_image != (medium == "image"):
                    raise sdk.InputError(f"{cell!r} is no {medium}. Remove it, or change 'media'.")
            except sdk.InputError as error:
                raise sdk.InputError(f"{source}, item {key!r}: {error}") from None


def folder_items(folder: Path) -> dict[str, sdk.Cells]:
    """One item for each media file, however deep, named by its path."""
    names = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [each for each in folders if not each.startswith((".", "__MACOSX"))]
        prefix = PurePosixPath(Path(parent).relative_to(folder).as_posix())
        names += [str(prefix / each) for each in files if _is_media(each)]
    if not names:
        raise sdk.InputError(f"{folder}: there is no image, audio or video in it. Add some.")
    if unreadable := [name for name in names if name.encode(errors="replace").decode() != name]:
        raise sdk.InputError(f"{folder}: the name {unreadable[0]!a} is not UTF-8. Rename it.")
    return {name: {FILE_COLUMN: name} for name in sorted(names)}


def _is_media(name: str) -> bool:
    suffix = PurePosixPath(name).suffix.lower()
    return not name.startswith(".") and (suffix in TYPES or suffix in _NEED_CONVERTING)
