import cv2
import numpy as np
import pytest

from sorter.core.errors import InputError
from sorter.core.images import write_image
from sorter.training.augment import photo_pool, synthetic
from sorter.training.augment.canvases import Canvases
from sorter.training.dataset.formats import open_dataset
from sorter.training.dataset.photos import Photo

COB, MOULD = (230, 190, 40), (30, 120, 30)


@pytest.fixture(autouse=True)
def few_belts(monkeypatch):
    monkeypatch.setattr(synthetic, "_BELTS", 30)


def cobs(folder, count=4, sound=0):
    """Each has a spot of mould, whose class is 1 on the first alone, and then come `sound` ones, which are redder."""
    photos = []
    for number in range(count + sound):
        image, x = np.full((500, 800, 3), 40, np.uint8), 250 + 30 * number
        cv2.ellipse(image, (400, 250), (340, 130), 0, 0, 360, COB if number < count else (230, 40, 40), cv2.FILLED)
        boxes = np.array([[x - 15, 235, x + 16, 266]] * (number < count), np.float32).reshape(-1, 4)
        if len(boxes):
            cv2.circle(image, (x, 250), 15, MOULD, cv2.FILLED)
        write_image(folder / f"{number}.bmp", image)
        photos.append(
            Photo(folder / f"{number}.bmp", boxes / (800, 500, 800, 500), np.full(len(boxes), int(number == 0)))
        )
    return photos


def whole_boxes(canvases, count):
    for scene in (canvases.draw() for _ in range(count)):
        for box, class_index in zip(scene.boxes.round().astype(int), scene.classes, strict=True):
            if (
                class_index >= 0
                and (box[2:] - box[:2]).min() > 26
                and box.min() > 3
                and box.max() < len(scene.image) - 3
            ):
                yield scene.image.astype(float), box, class_index


def test_a_defect_stays_on_its_item_and_under_its_box(tmp_path):
    canvases = Canvases(cobs(tmp_path), np.random.default_rng(0))
    right = []
    for image, (x1, y1, x2, y2), _ in whole_boxes(canvases, 40):
        middle, corner = image[(y1 + y2) // 2, (x1 + x2) // 2], image[y1 - 2, x1 - 2]
        right.append(middle[1] > 1.5 * middle[0] and corner[0] > 1.5 * corner[2])
    assert len(right) > 40 and np.mean(right) > 0.95


def test_the_user_can_say_that_boxes_are_items(tmp_path):
    found, told = (Canvases(cobs(tmp_path), np.random.default_rng(0), boxes) for boxes in ("auto", "items"))
    assert (found.kind, told.kind) == ("parts", "items") and told._synthesiser


def test_photographed_foreign_objects_are_shown_without_a_class(tmp_path):
    image = np.full((200, 200, 3), 130, np.uint8)
    cv2.circle(image, (100, 100), 60, (20, 40, 230), cv2.FILLED)
    cv2.circle(image, (100, 100), 35, (250, 20, 250), cv2.FILLED)  # No drawn object has such a centre.
    (others := tmp_path / "others/beads").mkdir(parents=True)
    for number in range(6):
        write_image(others / f"{number}.png", np.roll(image, number, axis=0))

    def classes_of_beads(*foreign):
        canvases = Canvases(cobs(tmp_path), np.random.default_rng(0), "items", foreign=foreign)
        for scene in (canvases._synthesiser.scene() for _ in range(15)):
            for box, class_index in zip(scene.boxes.astype(int).clip(0), scene.classes, strict=True):
                pixels = scene.image[box[1] : box[3], box[0] : box[2]].reshape(-1, 3)
                shares = [(np.abs(pixels - image[100, x].astype(int)) < 40).all(axis=1).sum() for x in (100, 150)]
                if min(shares) > 0.15 * len(pixels):
                    yield class_index

    shown = list(classes_of_beads(others.parent))
    assert shown.count(-1) > max(10, 0.8 * len(shown))  # One may lie on an item, and so in that item's box.
    assert not list(classes_of_beads())
    with pytest.raises(InputError, match="Leave out --foreign"):
        Canvases(cobs(tmp_path), np.random.default_rng(0), "parts", foreign=[others.parent])


def test_sound_items_are_shown_too(tmp_path):
    canvases = Canvases(cobs(tmp_path, sound=4), np.random.default_rng(0))
    scenes = [canvases.draw() for _ in range(80)]
    sound = [scene for scene in scenes if np.mean(scene.image[..., 0] > 2.5 * scene.image[..., 1]) > 0.1]
    assert len(sound) >= 3 and not any(len(scene.classes) for scene in sound)


def test_real_kernels_are_cut_out_and_real_cells_are_not(photographs):
    corn = open_dataset(photographs / "corn-kernels").photos("train")[::20]
    cells = open_dataset(photographs / "label-formats/voc-bccd").photos("train")
    assert [bool(Canvases(each, np.random.default_rng(0))._synthesiser) for each in (corn, cells)] == [True, False]


def test_past_the_memory_limit_a_rare_class_is_kept_and_the_rest_is_still_drawn(tmp_path, monkeypatch):
    monkeypatch.setattr(photo_pool, "_MEMORY_LIMIT_BYTES", 2 * 500 * 800 * 3)
    photos = photo_pool.PhotoPool(cobs(tmp_path, 8), np.random.default_rng(0))
    assert sorted(int(scene.classes[0]) for scene in photos.scenes) == [0, 1]
    assert len({float(photos.labelled()[0].boxes[0, 0]) for _ in range(100)}) == 8


def test_the_lines_blur_smears_the_canvases(tmp_path):
    def sharpest(blur_px):
        canvases = Canvases(cobs(tmp_path), np.random.default_rng(0), blur_px=blur_px)
        images = [canvases.draw(closing=True).image.astype(int) for _ in range(30)]
        return np.median([min(np.abs(np.diff(image, axis=axis)).max() for axis in (0, 1)) for image in images])

    assert sharpest(12) < 0.4 * sharpest(0)


def test_the_light_that_a_class_was_photographed_in_does_not_give_it_away(tmp_path):
    for name, light in (("bright", (1.3, 1.2, 1.1)), ("dim", (0.7, 0.8, 0.9))):
        image = cv2.circle(np.full((80, 80, 3), 150.0), (40, 40), 20, (170, 110, 60), cv2.FILLED)
        write_image(tmp_path / "valid" / name / "1.png", (image * light).astype(np.uint8))
    canvases = Canvases(open_dataset(tmp_path).photos("valid"), np.random.default_rng(0))
    ratios = []
    for _ in range(200):
        seen = [[], []]
        for image, (x1, y1, x2, y2), class_index in whole_boxes(canvases, 1):
            seen[class_index].append([image[(y1 + y2) // 2, (x1 + x2) // 2], image[y1, x1]])
        if all(seen):
            ratios.append(np.mean(seen[0], axis=0) / np.mean(seen[1], axis=0))
    assert len(ratios) > 150
    np.testing.assert_allclose(np.exp(np.log(ratios).mean(axis=0)), 1, atol=0.05)
