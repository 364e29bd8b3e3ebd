"""A fruit on rollers is seen from several sides, and its defect may show on only one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sorter.training.teach.examples import Example, ReportProgress, evenly
from sorter.training.teach.fitting import MOST_EXAMPLES, fit_model


def telling_views(
    examples: Sequence[Example], names: Sequence[str], is_good: Sequence[bool], progress: ReportProgress
) -> list[Example]:
    """Every view of a good item, and of a reject the one that a first fit finds least like good product."""
    firsts = list({each.item: each for each in examples}.values())
    if len(firsts) == len(examples):
        return list(examples)
    marked = {each.item for each in examples if each.is_correction}
    chosen = marked | {each.item for each in evenly(firsts, MOST_EXAMPLES * len(firsts) // len(examples))}
    examples = [each for each in examples if each.item in chosen]
    if all(is_good):
        return examples
    first = fit_model([replace(each, is_correction=False) for each in examples], names, is_good, progress=progress)
    worst = {first.examples[index].item: first.examples[index] for index in np.argsort(first.risks).tolist()}
    rejects = [
        replace(view, is_correction=item in marked)
        for item, view in sorted(worst.items(), key=lambda pair: pair[0] or 0)
        if not is_good[view.class_index]
    ]
    return [each for each in examples if is_good[each.class_index]] + rejects
