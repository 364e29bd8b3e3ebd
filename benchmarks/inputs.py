"""Inputs of any size, made of real photographs: frames, recordings, folders of images and data sets."""

import json

import cv2
import numpy as np

from sorter.core.images import files_under
from sorter.training.dataset.cutouts import cut_out, paste, turn
from sorter.training.dataset.formats import open_dataset

HEIGHT_PX, WIDTH_PX = 1080, 1440
_CELL_PX = 60
_BELT_GREY = 135
_TILE_PX = 320
_LOOKS_A_VIEW, _MM_PER_PX = 3, 0.2


def kernels(dataset):
    return [each.rgba for photo in open_dataset(dataset).photos("valid")[::6] for each in cut_out(photo.load())]


def strewn_frame(cutouts, covered, rng):
    """Kernels lie in the cells of a grid until they cover that share of the frame, or no cell is left."""
    frame = rng.integers(_BELT_GREY - 3, _BELT_GREY + 4, (HEIGHT_PX, WIDTH_PX, 3), np.uint8)
    left_px = covered * HEIGHT_PX * WIDTH_PX
    for cell in rng.permutation((HEIGHT_PX // _CELL_PX) * (WIDTH_PX // _CELL_PX)):
        if left_px <= 0:
            break
        rgba = turn(cutouts[rng.integers(len(cutouts))], rng.uniform(0, 2 * np.pi))
        top, left = (np.array(divmod(cell, WIDTH_PX // _CELL_PX)) + 0.5) * _CELL_PX - np.divide(rgba.shape[:2], 2)
        paste(frame, rgba, int(left), int(top))
        left_px -= rgba[..., 3].sum() / 255
    return frame


def write_recording(folder, cutouts, covered, frames):
    """Raw Bayer frames, a third of a view apart. After the empty belt, one view's kernels come round and round."""
    rng, step_px = np.random.default_rng(0), HEIGHT_PX // _LOOKS_A_VIEW
    empty, full = (strewn_frame(cutouts, share, rng) for share in (0, covered))
    belt = np.vstack([full, full, empty, empty])
    rows, columns = np.indices((HEIGHT_PX, WIDTH_PX))
    folder.mkdir()
    entering, index = 2 * _LOOKS_A_VIEW, ["file,time_s,belt_mm"]
    for number in range(frames):
        shown = number if number < entering else entering + number % _LOOKS_A_VIEW
        if shown == number:
            view = belt[3 * HEIGHT_PX - number * step_px :]
            cv2.imwrite(str(folder / f"{number}.bmp"), view[rows, columns, rows % 2 + columns % 2])
        index.append(f"{shown}.bmp,{number},{number * step_px * _MM_PER_PX}")
    (folder / "frames.csv").write_text("\n".join(index))
    return folder


def spread(things, count):
    """Evenly from first to last, so that samples of any size are alike. They repeat if there are too few."""
    return [things[number * len(things) // count] for number in range(count)]


def link_images(folder, source, count):
    folder.mkdir(parents=True)
    for number, image in enumerate(spread(files_under(source), count)):
        (folder / f"{number:05}{image.suffix}").symlink_to(image)
    return folder


def write_dataset(folder, kind, names, photos):
    """Corn tiles, labelled in one format: "YOLO", "COCO", "VOC", "LabelMe" or "CVAT". `folder` is that of one split."""
    (folder / "images").mkdir(parents=True)
    coco = {"images": [], "annotations": [], "categories": [{"id": n, "name": name} for n, name in enumerate(names)]}
    cvat = []
    for number, photo in enumerate(photos):
        (image := folder / "images" / photo.path.name).symlink_to(photo.path)
        coco["images"].append({"id": number, "file_name": image.name, "width": _TILE_PX, "height": _TILE_PX})
        yolo, voc = "", f"<size><width>{_TILE_PX}</width><height>{_TILE_PX}</height></size>"
        labelme = {"shapes": [], "imagePath": image.name, "imageWidth": _TILE_PX, "imageHeight": _TILE_PX}
        cvat.append(f'<image name="{image.name}" width="{_TILE_PX}" height="{_TILE_PX}">')
        for index, (x1, y1, x2, y2) in zip(photo.classes.tolist(), (photo.boxes * _TILE_PX).tolist(), strict=True):
            coco["annotations"].append({"image_id": number, "category_id": index, "bbox": [x1, y1, x2 - x1, y2 - y1]})
            shares = (value / _TILE_PX for value in ((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1))
            yolo += f"{index} {' '.join(map(str, shares))}\n"
            corners = f"<xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
            voc += f"<object><name>{names[index]}</name><bndbox>{corners}</bndbox></object>"
            labelme["shapes"].append({"label": names[index], "shape_type": "rectangle", "points": [[x1, y1], [x2, y2]]})
            cvat.append(f'<box label="{names[index]}" xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"/>')
        cvat.append("</image>")
        if kind == "YOLO":
            image.with_suffix(".txt").write_text(yolo)
        elif kind == "VOC":
            image.with_suffix(".xml").write_text(f"<annotation>{voc}</annotation>")
        elif kind == "LabelMe":
            image.with_suffix(".json").write_text(json.dumps(labelme))
    if kind == "YOLO":
        (folder / "classes.txt").write_text("\n".join(names))
    elif kind == "COCO":
        (folder / "labels.coco.json").write_text(json.dumps(coco))
    elif kind == "CVAT":
        (folder / "annotations.xml").write_text(
            "\n".join(["<annotations><version>1.1</version>", *cvat, "</annotations>"])
        )
    return folder
