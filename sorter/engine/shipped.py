"""The models that come with the package. Each folder holds model.onnx, float.onnx, a recipe and a card."""

from pathlib import Path

from sorter.core.errors import InputError
from sorter.core.files import resolved

_PACKAGE = Path(__file__).parent.parent
# A wheel carries them inside the package, and a checkout beside it.
_MODELS = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"

FEATURE_NETWORK = _MODELS / "crop-features" / "features.onnx"
"""What `sorter teach` builds on."""


def shipped_models() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(_MODELS.glob("*/model.onnx"))}


def model_path(name: str, folder: Path) -> Path:
    """Of a shipped model, or of a file whose path starts at `folder`."""
    shipped = shipped_models()
    path = shipped[name] / "model.onnx" if name in shipped else resolved(name, folder)
    if not path.is_file():
        raise InputError(f'there is no model "{name}". Give the path of an ONNX file, or one of: {", ".join(shipped)}.')
    return path
