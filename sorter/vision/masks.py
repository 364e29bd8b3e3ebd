"""Kernels on masks. For an item's few cells, a call of OpenCV costs more than its work."""

import numpy as np

from sorter.core.compiled import Indices, Labels, Mask, Table, Values, Window, kernel


@kernel(checked=False, inner=True)
def new_mask(rows: int, columns: int) -> Mask:
    return np.zeros((rows, columns), np.uint8)


@kernel(checked=False, inner=True)
def count_set(mask: Mask) -> int:
    cells, count = mask.ravel(), 0
    for index in range(len(cells)):
        count += cells[index] != 0
    return count


@kernel(checked=False)
def opened(mask: Mask, side: int, into: Mask) -> Mask:
    """The cells that lie in some whole square of this side. `into` may be `mask`."""
    (rows, columns), side = mask.shape, max(side, 1)
    heights = np.zeros(columns, np.int32)
    tall, corners = np.zeros(columns + side, np.uint8), np.zeros(columns + side, np.uint8)
    for row in range(rows):
        for column in range(columns):
            heights[column] = heights[column] + 1 if mask[row, column] else 0
        for column in range(columns):
            tall[column] = corners[np.uint64(column + side)] = 255 * (heights[column] >= side)
        for offset in range(1, side):  # Leaves the lower left corner of each square.
            for column in range(columns):
                corners[np.uint64(column + side)] &= tall[np.uint64(column + offset)]
        for column in range(columns):
            tall[column] = 0
        for offset in range(1, side + 1):
            for column in range(columns):
                tall[column] |= corners[np.uint64(column + offset)]
        for column in range(columns):
            into[row, column] = tall[column]
        for above in range(max(row - side + 1, 0), row):
            for column in range(columns):
                into[above, column] |= tall[column]
    return into


@kernel(inner=True)
def holds_square(mask: Mask, side: int) -> bool:
    heights = np.zeros(mask.shape[1], np.int64)
    for row in range(mask.shape[0]):
        width = 0
        for column in range(mask.shape[1]):
            heights[column] = heights[column] + 1 if mask[row, column] else 0
            width = width + 1 if heights[column] >= side else 0
            if width >= side:
                return True
    return False


@kernel(checked=False, inner=True)
def dilated(mask: Mask) -> Mask:
    """By a square of three."""
    rows, columns = mask.shape
    tall, wide = np.zeros(columns + 2, np.uint8), new_mask(rows, columns)
    for row in range(rows):
        above, below = max(row - 1, 0), min(row + 1, rows - 1)
        for column in range(columns):
            tall[column + 1] = mask[above, column] | mask[row, column] | mask[below, column]
        for column in range(columns):
            wide[row, column] = tall[column] | tall[column + 1] | tall[column + 2]
    return wide


@kernel(checked=False, inner=True)
def _runs(mask: Mask, window: Window) -> Table:
    """The row, first column and end of each unbroken stretch of set cells, and room for a label."""
    left, top, right, low = window
    width, rows = max(right - left, 0), max(low - top, 0)
    stride = width // 8 + 1  # In words of eight cells, with room for an unset one at the end.
    words, count = np.zeros(rows * stride, np.uint64), 0
    changes = words.view(np.uint8)
    for row in range(rows if width else 0):
        cells, own, found = mask[top + row, left:right], changes[8 * stride * row :], np.int32(0)
        own[0], own[width], after, rest = cells[0] != 0, cells[width - 1] != 0, cells[1:], own[1:]
        for column in range(width - 1):
            rest[column] = (cells[column] != 0) != (after[column] != 0)
            found = np.int32(found + rest[column])
        count += (found + own[0] + own[width]) // 2
    runs, edges = np.empty((count, 4), np.int64), np.empty(8 * stride + 1, np.int64)
    count = 0
    for row in range(rows):
        seen = 0
        for word in range(stride):
            if words[np.uint64(row * stride + word)]:
                for column in range(8 * word, 8 * word + 8):  # With no branch, as the processor would guess it wrong.
                    edges[np.uint64(seen)] = column
                    seen += changes[np.uint64(8 * stride * row + column)]
        for index in range(0, seen, 2):
            runs[count, 0], runs[count, 1], runs[count, 2] = top + row, left + edges[index], left + edges[index + 1]
            count += 1
    return runs


@kernel(checked=False, inner=True)
def join(leaders: Indices, one: int, other: int) -> None:
    """Makes one set of theirs. In `leaders` each member names an earlier one of its set, or else itself."""
    first, second = one, other
    while leaders[first] != first:
        first = leaders[first]
    while leaders[second] != second:
        second = leaders[second]
    leaders[first] = leaders[second] = leaders[one] = leaders[other] = min(first, second)


@kernel(checked=False, inner=True)
def components(mask: Mask, window: Window, diagonally: bool) -> tuple[Table, Table, Indices]:
    """The connected regions within a window: each run with its label, and each label's box and area. Labels start at
    1, in the order of their first runs."""
    runs, above = _runs(mask, window), 0
    leaders = np.empty(len(runs), np.int64)
    for run in range(len(runs)):
        leaders[run], row = run, runs[run, 0]
        while runs[above, 0] < row - 1 or (runs[above, 0] < row and runs[above, 2] + diagonally <= runs[run, 1]):
            above += 1
        other = above
        while runs[other, 0] < row and runs[other, 1] < runs[run, 2] + diagonally:
            join(leaders, other, run)
            other += 1
    count = 1
    for run in range(len(runs)):
        runs[run, 3] = count if leaders[run] == run else runs[leaders[run], 3]
        count += leaders[run] == run
    boxes, areas = np.zeros((count, 4), np.int64), np.zeros(count, np.int64)
    for run in range(len(runs)):
        row, first, end, label = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        if not areas[label]:
            boxes[label, 0], boxes[label, 1] = first, row
        boxes[label, 0], boxes[label, 2], boxes[label, 3] = (
            min(boxes[label, 0], first),
            max(boxes[label, 2], end),
            row + 1,
        )
        areas[label] += end - first
    return runs, boxes, areas


@kernel(checked=False, inner=True)
def fill_labels(labels: Labels, label: int) -> None:
    cells = labels.ravel()
    for cell in range(len(cells)):
        cells[cell] = label


@kernel(checked=False)
def label_cells(mask: Mask, diagonally: bool, labels: Labels) -> tuple[Table, Table, Indices]:
    """Fills `labels`, which has the shape of `mask`, and returns its `components`."""
    runs, boxes, areas = components(mask, (0, 0, mask.shape[1], mask.shape[0]), diagonally)
    fill_labels(labels, 0)
    for run in range(len(runs)):
        row, label = np.uint64(runs[run, 0]), runs[run, 3]
        for column in range(np.uint64(runs[run, 1]), np.uint64(runs[run, 2])):
            labels[row, column] = label
    return runs, boxes, areas


@kernel(checked=False, inner=True)
def cut_out(labels: Labels, label: int, window: Window) -> Mask:
    """The cells of a label, in a window that may reach beyond `labels`."""
    left, top, right, low = window
    cells = new_mask(low - top, right - left)
    for row in range(max(top, 0), min(low, labels.shape[0])):
        for column in range(max(left, 0), min(right, labels.shape[1])):
            cells[row - top, column - left] = 255 * (labels[row, column] == label)
    return cells


@kernel(checked=False, inner=True)
def bounds(labels: Labels, label: int) -> Window:
    left, top, right, low = labels.shape[1], labels.shape[0], 0, 0
    for row in range(len(labels)):
        for column in range(labels.shape[1]):
            if labels[row, column] == label:
                left, top, right, low = min(left, column), min(top, row), max(right, column + 1), row + 1
    return left, top, right, low


@kernel(checked=False, inner=True)
def nth(values: Values, rank: int) -> float:
    """The value with so many below it, to a 65,536th of their range. Counting is quicker than sorting."""
    low, high = np.float32(np.inf), np.float32(-np.inf)
    for index in range(len(values)):
        low, high = min(low, values[index]), max(high, values[index])
    for _ in range(16):
        middle, below = np.float32((low + high) / 2), np.int32(0)
        for index in range(len(values)):
            below = np.int32(below + (values[index] < middle))
        low, high = (low, middle) if below > rank else (middle, high)
    return float(low)


@kernel(inner=True)
def median(values: Values) -> float:
    return (nth(values, (len(values) - 1) // 2) + nth(values, len(values) // 2)) / 2
