"""A pipeline's state as the frame ring holds it, which costs vision one copy of each array. It loads no numpy."""

import io
import json
import marshal
import zipfile
from typing import Any, BinaryIO

_NPY_MAGIC = b"\x93NUMPY\x01\x00"


def pack_state(file: BinaryIO, state: dict[str, Any]) -> None:
    """Its JSON with the type, shape and length of each array, and then the arrays' bytes."""
    arrays = []

    def refer_to(array: Any) -> dict[str, int]:
        arrays.append(array if array.flags.c_contiguous else array.copy())
        return {"array": len(arrays) - 1}

    text = json.dumps(state, default=refer_to).encode()
    file.write(marshal.dumps((text, [(array.dtype.str, array.shape, array.nbytes) for array in arrays])))
    file.writelines(arrays)


def as_npz(packed: bytes) -> bytes:
    """The file that `load_state` reads."""
    source, npz = io.BytesIO(packed), io.BytesIO()
    text, arrays = marshal.load(source)
    with zipfile.ZipFile(npz, "w") as archive:
        for number, (kind, shape, length) in enumerate(arrays):
            archive.writestr(f"arr_{number}.npy", _npy(kind, shape, source.read(length)))
        archive.writestr("state.npy", _npy("|u1", (len(text),), text))
    return npz.getvalue()


def _npy(kind: str, shape: tuple[int, ...], content: bytes) -> bytes:
    header = f"{ {'descr': kind, 'fortran_order': False, 'shape': shape} }\n".encode()
    return _NPY_MAGIC + len(header).to_bytes(2, "little") + header + content
