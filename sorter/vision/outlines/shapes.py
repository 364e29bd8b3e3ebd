"""Kernels on outlines: closed paths of points, each an x and a y."""

import math

import numpy as np

from sorter.core.compiled import Mask, Numbers, Plane, Window, kernel
from sorter.vision.masks import components

_ACROSS, _DOWN = np.array([1, 1, 0, -1, -1, -1, 0, 1]), np.array([0, 1, 1, 1, 0, -1, -1, -1])
"""The steps to a cell's neighbours, clockwise from the one on its right."""


@kernel(checked=False, inner=True)
def border(mask: Mask, window: Window) -> Plane:
    """The outermost cells of the largest region in a window, where their path turns. There are none if it is empty."""
    runs, _, areas = components(mask, window, True)
    if not len(runs):
        return np.empty((0, 2), np.float32)
    first = 0
    for run in range(len(runs)):
        first = run if areas[runs[run, 3]] > areas[runs[first, 3]] else first
    left, top, right, low = window
    points = np.empty((8 * len(runs) + 1, 2), np.float32)  # It turns only at the end of a run, or beside one.
    start_x, start_y = runs[first, 1], runs[first, 0]
    x, y, heading, first_heading, count = start_x, start_y, 7, -1, 0
    while count < len(points):
        turned = -1
        for turn in range(8):
            way = (heading + 6 + turn) & 7
            ahead_x, ahead_y = x + _ACROSS[way], y + _DOWN[way]
            if left <= ahead_x < right and top <= ahead_y < low and mask[ahead_y, ahead_x]:
                turned = way
                break
        if count and (x, y, turned) == (start_x, start_y, first_heading):
            break
        if turned != heading or not count:
            points[count, 0], points[count, 1], count = x, y, count + 1
        if turned < 0:
            break
        first_heading = turned if first_heading < 0 else first_heading
        x, y, heading = x + _ACROSS[turned], y + _DOWN[turned], turned
    return points[:count]


@kernel(checked=False, inner=True)
def signed_area(points: Plane) -> float:
    twice, before = 0.0, len(points) - 1
    for index in range(len(points)):
        twice += np.float64(points[before, 0]) * points[index, 1] - np.float64(points[index, 0]) * points[before, 1]
        before = index
    return twice / 2


@kernel(checked=False, inner=True)
def hull_of(points: Plane) -> tuple[Plane, Numbers]:
    """Their convex hull, and the depth of the notch under each of its sides. An outline meets the corners of its hull
    in their order, so between two of them the point that lies furthest out is another."""
    count, outwards = len(points), -1.0 if signed_area(points) >= 0 else 1.0
    first = last = 0
    for index in range(count):
        own = points[index, 0], points[index, 1]
        first = index if own < (points[first, 0], points[first, 1]) else first
        last = index if own > (points[last, 0], points[last, 1]) else last
    hull, depths, ends = np.empty((count + 1, 2), np.float32), np.empty(count + 1), np.empty(count + 2, np.int64)
    ends[0], ends[1] = first + count, last + count * (last < first)
    start, waiting, corners = first, 2 if count else 0, 0
    while waiting:
        end = ends[waiting - 1]
        x, y = np.float64(points[start % count, 0]), np.float64(points[start % count, 1])
        across, down = points[end % count, 0] - x, points[end % count, 1] - y
        furthest, most, least = -1, 0.0, 0.0
        for index in range(start + 1, end):
            at = index - count if index >= count else index
            out = outwards * (across * (points[at, 1] - y) - down * (points[at, 0] - x))
            furthest = index if out > most else furthest
            most, least = max(most, out), min(least, out)
        if furthest >= 0:
            ends[waiting], waiting = furthest, waiting + 1
            continue
        hull[corners, 0], hull[corners, 1], depths[corners] = x, y, -least / max(math.sqrt(across**2 + down**2), 1e-9)
        start, waiting, corners = end, waiting - 1, corners + 1
    return hull[:corners], depths[:corners]


@kernel(checked=False, inner=True)
def spans(hull: Plane) -> tuple[float, float, float]:
    """The most and the least that calipers would read, and the length around it."""
    longest, shortest, around, before = np.float32(0), math.inf, 0.0, len(hull) - 1
    for side in range(len(hull)):
        x, y, widest = hull[side, 0], hull[side, 1], np.float32(0)
        across, down, before = x - hull[before, 0], y - hull[before, 1], side
        for index in range(len(hull)):
            right, below = hull[index, 0] - x, hull[index, 1] - y
            longest, widest = (
                max(longest, right * right + below * below),
                max(widest, abs(across * below - down * right)),
            )
        length = math.sqrt(across * across + down * down)
        shortest, around = min(shortest, float(widest / length)) if length else shortest, around + length
    return math.sqrt(longest), shortest if around else 0.0, around
