"""The person at the line, or a script in their place: questions on one stream, and an answer a line on another."""

import math
import termios
import textwrap
from collections.abc import Callable, Mapping
from typing import TextIO, TypeVar

from sorter.core.errors import Fault

PROMPT = "> "
"""Ends each question, and nothing else."""

_COLUMNS = 79
_LONGEST_ANSWER = 200

AnswerT = TypeVar("AnswerT")


class Technician:
    def __init__(self, output: TextIO, answers: TextIO) -> None:
        self._output, self._answers = output, answers

    def say(self, text: str) -> None:
        for line in text.split("\n"):
            indent = line[: len(line) - len(line.lstrip())]
            filled = textwrap.fill(
                line, _COLUMNS, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
            )
            print(filled, file=self._output, flush=True)

    def ask(self, question: str, hint: str, read: Callable[[str], AnswerT]) -> AnswerT:
        """`read` is given the answer in lower case. If it raises ValueError, the question is put again."""
        while True:
            if self._answers.isatty():  # A stray Enter, pressed while waiting, must not start the belt.
                termios.tcflush(self._answers, termios.TCIFLUSH)
            self.say(question)
            print(f"[{hint}] {PROMPT}", end="", file=self._output, flush=True)
            answer = self._answers.readline(_LONGEST_ANSWER)
            if not (answer and self._answers.isatty()):
                print(file=self._output, flush=True)
            if not answer:
                raise Fault("Standard input ended with a question open. Run the command again in a terminal.")
            try:
                return read(answer.strip().lstrip("\ufeff").lower())
            except ValueError:
                self.say(f"That is not an answer. Give: {hint}.")

    def wait(self, task: str) -> None:
        self.ask(task, "Enter", str)

    def wait_to_move(self, warning: str) -> None:
        """An Enter that was typed too soon must not start a belt that somebody is leaning over."""
        if self._answers.isatty():
            termios.tcflush(self._answers, termios.TCIFLUSH)
        self.wait(warning)

    def choose(self, question: str, *choices: str, usual: str | None = None) -> str:
        """The start of a choice will do. Enter alone takes the `usual` one."""

        def read(answer: str) -> str:
            if answer in choices:
                return answer
            (choice,) = [each for each in choices if each.startswith(answer)] if answer or not usual else [usual]
            return choice

        return self.ask(question, ", ".join(f"{each} (Enter)" if each == usual else each for each in choices), read)

    def pick(self, question: str, titles: Mapping[str, str], usual: str | None = None) -> str:
        """From a list, by its number or its name. Enter alone takes the `usual` one, if that is in it."""
        numbered = {str(number): name for number, name in enumerate(titles, 1)}
        answers = {name.lower(): name for name in titles} | numbered | ({"": usual} if usual in titles else {})
        width = max(map(len, titles))
        rows = [f"{number:>3} {name:<{width}} {titles[name]}".rstrip() for number, name in numbered.items()]

        def read(answer: str) -> str:
            (name,) = [name for typed, name in answers.items() if name and typed == answer]
            return name

        hint = f"1 to {len(titles)}, Enter for {usual}" if usual in titles else f"1 to {len(titles)}"
        return self.ask("\n".join([question, *rows]), hint, read)

    def agrees(self, question: str, usually: bool = False) -> bool:
        return self.choose(question, "yes", "no", usual="yes" if usually else None) == "yes"

    def number(self, question: str, least: float, most: float, usual: float | None = None) -> float:
        def read(answer: str) -> float:
            value = usual if usual is not None and not answer else float(answer.replace(",", "."))
            if not (math.isfinite(value) and least <= value <= most):
                raise ValueError(answer)
            return value

        return self.ask(question, f"{least:g} to {most:g}" + ("" if usual is None else f", Enter for {usual:g}"), read)

    def count(self, question: str, least: int, most: int, usual: int | None = None) -> int:
        while (value := self.number(question, least, most, usual)) % 1:
            self.say("Give a whole number.")
        return int(value)
