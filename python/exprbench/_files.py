"""Writing a file whole or not at all."""

import os


def write(path: "str | os.PathLike[str]", content: bytes) -> None:
    import shutil
    import tempfile

    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target):
        raise OSError(f"cannot write {os.fspath(path)}: it is no ordinary file")
    if not os.path.isdir(os.path.dirname(target)):
        raise FileNotFoundError(f"cannot write {os.fspath(path)}: there is no such folder")
    # In a folder of its own, so that the draft gets the usual permissions.
    with tempfile.TemporaryDirectory(prefix=".exprbench", dir=os.path.dirname(target)) as folder:
        with open(draft := os.path.join(folder, "draft"), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if os.path.exists(target):
            shutil.copymode(target, draft)
        os.replace(draft, target)
