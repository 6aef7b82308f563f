"""The location of a record in an input file."""

from dataclasses import dataclass
from pathlib import Path

LINE = "line"


@dataclass(frozen=True)
class Location:
    """Where a record starts. As a string it has the form `a.csv, line 3`.

    path: The file.
    number: The 1-based number of the line or record, or 0 if the record is the whole file.
    unit: What `number` counts, such as `line`, `record` or `sheet 'Data', row`.
    source_line: The line as written, if markup or escapes make it differ from the record's text.
    merged_spans: For each span that a later record of the same text added, its character offsets
        and that record's number.
    """

    path: Path
    number: int = 0
    unit: str = LINE
    source_line: str = ""
    merged_spans: tuple[tuple[int, int, int], ...] = ()

    def find_number(self, text: str, offset: int) -> int:
        """Return the number of the line or record that has the character `offset` of `text`."""
        numbers = (number for start, end, number in self.merged_spans if start <= offset < end)
        return next(numbers, self.number) or text.count("\n", 0, offset) + 1

    def __str__(self) -> str:
        return f"{self.path}, {self.unit} {self.number}" if self.number else str(self.path)
