"""A technician at the practice rig, who does what a calibration asks."""

import re

from sorter.virtual.practice.handle import handle, once_over


def answer(question, folder):
    if outlet := re.search(r'How many did "(.*)" take', question):
        return once_over(folder, "dropped")["taken"].get(outlet[1], 0)
    for paper, words in (("board", "Lay the board"), ("sheet", "white sheet")):
        if words in question:
            handle(folder, "lay", what=paper)
    if "further out too?" in question or "Go on?" in question:
        return "no"
    return "yes" if "[yes" in question else ""
