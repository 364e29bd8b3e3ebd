import cv2
import numpy as np
import pytest

from sorter.core.errors import InputError
from sorter.core.images import read_image


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("name", ["deep.png", "deep.tif"])
def test_a_deep_picture_has_the_colours_of_its_8_bit_twin(tmp_path, name, bits):
    cv2.imwrite(str(tmp_path / name), np.full((8, 8, 3), (40, 120, 200), np.uint16) << bits - 8)
    rgb = read_image(tmp_path / name)
    assert rgb.dtype == np.uint8 and (rgb == (200, 120, 40)).all()


@pytest.mark.parametrize(
    ("levels", "says"), [(np.uint16(900), "reaches only 900"), (np.float32(0.5), "not an 8-bit or 16-bit")]
)
def test_levels_with_no_known_scale_are_refused(tmp_path, levels, says):
    cv2.imwrite(str(tmp_path / "odd.tif"), np.full((8, 8, 3), levels))
    with pytest.raises(InputError, match=says):
        read_image(tmp_path / "odd.tif")


@pytest.mark.parametrize("size", ["30000 30000", "20000 16", "16000 9000"])
def test_a_huge_picture_is_refused_by_its_header(tmp_path, size):
    (tmp_path / "huge.pgm").write_text(f"P5\n{size}\n255\n")
    with pytest.raises(InputError, match=f"is {size.replace(' ', '×')} px, over the limit"):
        read_image(tmp_path / "huge.pgm")
