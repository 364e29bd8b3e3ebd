"""The remedy for a TensorRT that is installed but cannot be imported. It loads nothing itself."""


def dla_remedy(error: ImportError) -> str | None:
    """JetPack 6's TensorRT needs this library even on a module with no DLA, and some images lack it."""
    remedy = "Run `sudo apt-get install nvidia-l4t-dla-compiler`, and then `sudo ldconfig`"
    return remedy if "libnvdla_compiler" in str(error) else None
