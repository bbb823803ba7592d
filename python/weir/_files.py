"""Files in memory, for a model that is embedded or was decrypted."""

from collections.abc import Mapping
from ctypes import c_char_p, c_size_t

from weir._library import call, library, strings, terminated


def mount(folder: str, files: Mapping[str, bytes]) -> None:
    """Makes a folder such as "ram://model", with a copy of each file under its relative path."""
    count, contents = len(files), [bytes(content) for content in files.values()]
    starts, sizes = (c_char_p * count)(*contents), (c_size_t * count)(*map(len, contents))
    call(
        library().WEIR_MountFiles, terminated(folder.encode()), strings(files), starts, sizes, count
    )


def unmount(folder: str) -> None:
    """Frees a folder under ram://. A model that was loaded from it goes on working."""
    call(library().WEIR_UnmountFiles, terminated(folder.encode()))
