"""Rewrites delimited text as strict CSV, and assigns every line to a record or a rejection.

CSV readers treat an unclosed quote as the start of a field that runs to the next quote, which
silently merges or drops the rows in between. Here it costs its own line only.
"""

import csv
import re
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, TextIO

from mlam.errors import InputError
from mlam.ingestion.columns import normalize_name

MAX_RECORD_CHARACTERS = 2_000_000
_HEADER_SEARCH_LINES = 30
_DELIMITERS = (",", ";", "\t", "|", "::")
_UNIT_SEPARATOR = "\x1f"  # stands for "::", so that every delimiter is one character
_CONTENT = re.compile(r"[^\s,;|]")
_QUOTE_REASON = "a quote is not closed, or not doubled"


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    preamble: list[str]  # the lines above the header
    line_count: int  # the lines before the first record
    buffered_text: str  # the records that the search consumed


@dataclass
class ScanResult:
    record_count: int = 0
    malformed: list[tuple[str, str]] = field(default_factory=list)  # (line, reason)
    # Record `i` starts on line `i + offset`, by the last (first record, offset) at or before it.
    line_offsets: list[tuple[int, int]] = field(default_factory=list)


def read_header(text: TextIO, known_names: set[str], default_names: list[str] | None) -> Header:
    """Find the line and delimiter that give the most `known_names`. Exports add lines above it.

    `default_names` are the columns of a file without such a line.
    """
    lines = list(islice(text, _HEADER_SEARCH_LINES))
    indices = [index for index, line in enumerate(lines) if _CONTENT.search(line)]
    if not indices:
        raise InputError("The file is empty.")
    options = []
    for index in indices:
        for delimiter in _DELIMITERS:
            cells = _split_header(lines[index], delimiter)
            match_count = len(known_names & set(map(normalize_name, cells)))
            # One known word in a later line is more likely a value than a column name.
            if index == indices[0] or match_count > 1:
                options.append(
                    (match_count, -index, len(cells), delimiter == ",", cells, delimiter)
                )
    match_count, negated_index, _, _, names, delimiter = max(options)
    if default_names and match_count < min(2, len(default_names)):
        matching = (
            delimiter
            for index in indices
            for delimiter in _DELIMITERS
            if len(_split_header(lines[index], delimiter)) == len(default_names)
        )
        return Header(default_names, next(matching, delimiter), [], 0, "".join(lines))
    if not match_count and re.search(r"\d", lines[indices[0]]):
        raise InputError(
            f"The file has no header: its first line, {lines[indices[0]].strip()[:120]!r}, names "
            "no known column. Name the columns in order, as in "
            "--set ingest.header=[user_id,movie_id,rating,timestamp]. "
            "If that line is the header, map its names with the `columns` setting."
        )
    index = -negated_index
    return Header(names, delimiter, lines[:index], index + 1, "".join(lines[index + 1 :]))


def _split_header(line: str, delimiter: str) -> list[str]:
    line = line[:100_000].replace("\0", "")
    if len(delimiter) > 1:
        return [cell.strip() for cell in line.split(delimiter)]
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


class RecordScanner:
    """Splits the text after `header` into records.

    Args:
        header: The result of `read_header`.
        prefers_backslash: Whether to try Spark's `\\"` escape before the standard `""`.
    """

    def __init__(self, header: Header, prefers_backslash: bool = False) -> None:
        self.header, self.field_count = header, len(header.names)
        self.delimiter = header.delimiter.replace("::", _UNIT_SEPARATOR)
        # A header may end with delimiters that its rows lack.
        self.min_field_count = max(index + 1 for index, name in enumerate(header.names) if name)
        mark = re.escape(self.delimiter)
        unquoted, boundary = rf"[^{mark}\n]*+", rf"(?=[{mark}\n])"
        doubled, escaped = (
            re.compile(rf' *"(?P<{name}>(?:{body})*+)" *{boundary}|(?! *"){unquoted}', re.DOTALL)
            for name, body in (("doubled", '[^"]++|""'), ("escaped", r'[^"\\]++|\\.'))
        )
        self.field_patterns = [escaped, doubled] if prefers_backslash else [doubled, escaped]
        strict_field = rf'(?:"(?:[^"\n\\]++|"")*+"|[^{mark}"\n]*+)'
        if self.delimiter in "\t|":
            # Such files are often written without quoting, so a leading quote may be text.
            quoted = rf'"(?P<doubled>(?:[^"{mark}\n]++|"")*+)"{boundary}'
            self.field_patterns.append(re.compile(f"{quoted}|{unquoted}"))
            strict_field = rf'(?:"(?:[^"{mark}\n\\]++|"")*+"|[^{mark}"\n]*+)'
        elif self.delimiter == _UNIT_SEPARATOR:
            self.field_patterns, strict_field = [re.compile(unquoted)], rf'[^{mark}"\n]*+'
        strict_record = mark.join([strict_field] * self.field_count)
        has_valid_length = rf"(?=.{{1,{MAX_RECORD_CHARACTERS - 1}}}+\n)"
        self.strict_records = re.compile(rf"(?:{has_valid_length}{strict_record}\n)*+")

    def copy_records(self, text: TextIO, output: TextIO) -> ScanResult:
        """Write the valid records of `text` to `output`, separated by `self.delimiter`."""
        result, line_number = ScanResult(), self.header.line_count + 1
        result.line_offsets.append((0, line_number))
        for line in self.header.preamble:
            if sum(map(bool, _split_header(line, self.header.delimiter))) == self.field_count > 2:
                result.malformed.append((line.rstrip("\n"), "the row is above the header"))
        buffer, start, is_exhausted = self._prepare_chunk(self.header.buffered_text), 0, False
        while start < len(buffer) or not is_exhausted:
            if not is_exhausted and len(buffer) - start < MAX_RECORD_CHARACTERS:
                chunk = text.read(4 * MAX_RECORD_CHARACTERS) + text.readline()
                buffer, start = buffer[start:] + self._prepare_chunk(chunk), 0
                is_exhausted = not chunk
                continue
            match = self.strict_records.match(buffer, start)
            if match and match.end() > start:
                output.write(match[0])
                line_count, end = match[0].count("\n"), match.end()
                result.record_count += line_count
            else:
                end = self._copy_irregular_record(buffer, start, output, result)
                line_count = buffer.count("\n", start, end)
            start, line_number = end, line_number + line_count
            if (offset := line_number - result.record_count) != result.line_offsets[-1][1]:
                result.line_offsets.append((result.record_count, offset))
        return result

    def _prepare_chunk(self, chunk: str) -> str:
        chunk = chunk.replace("::", _UNIT_SEPARATOR) if self.header.delimiter == "::" else chunk
        return chunk + "\n" if chunk and chunk[-1] != "\n" else chunk

    def _copy_irregular_record(
        self, buffer: str, start: int, output: TextIO, result: ScanResult
    ) -> int:
        """Write or reject the record at `start`, and return the offset of the next line."""
        line_end = buffer.index("\n", start) + 1
        if not _CONTENT.search(buffer, start, line_end):
            return line_end
        failures = []
        if line_end - start > MAX_RECORD_CHARACTERS:
            failures.append((line_end, f"the line is over {MAX_RECORD_CHARACTERS:,} characters"))
        for pattern in self.field_patterns:
            cells, end = _split_record(pattern, buffer, start)
            if not cells or self._spans_records(buffer[start:end]):
                continue
            if (
                len(cells) >= self.min_field_count
                and not "".join(cells[self.field_count :]).strip()
            ):
                cells = (cells + [""] * self.field_count)[: self.field_count]
                quoted_cells = ('"' + cell.replace('"', '""') + '"' for cell in cells)
                output.write(self.delimiter.join(quoted_cells) + "\n")
                result.record_count += 1
                return end
            comparison = "fewer" if len(cells) < self.field_count else "more"
            failures.append((end, f"the line has {comparison} than {self.field_count} fields"))
        end, reason = failures[0] if failures else (line_end, _QUOTE_REASON)
        lines = buffer[start:end].replace(_UNIT_SEPARATOR, "::").split("\n")
        result.malformed += [(line, reason) for line in lines if _CONTENT.search(line)]
        return end

    def _spans_records(self, record: str) -> bool:
        """Whether the lines of `record` are separate rows, joined by two stray quotes."""
        first_line, *lines, _ = record.split("\n")
        # In prose, a space follows a comma or semicolon.
        record_count = sum(
            line.count(self.delimiter) == self.field_count - 1
            and (self.delimiter not in ",;" or line.partition(self.delimiter)[2][:1] != " ")
            for line in lines
        )
        is_first_complete = first_line.count(self.delimiter) >= self.field_count - 1
        return 2 * record_count > len(lines) and (is_first_complete or record_count > 1)


def _split_record(pattern: re.Pattern[str], buffer: str, start: int) -> tuple[list[str], int]:
    """Return the cells of the record at `start` and its end, or no cells if it is malformed."""
    cells, limit = [], min(start + MAX_RECORD_CHARACTERS, len(buffer))
    while start < limit and (match := pattern.match(buffer, start, limit)):
        if match.lastgroup == "doubled":
            cells.append(match["doubled"].replace('""', '"'))
        elif match.lastgroup == "escaped":
            cells.append(re.sub(r'\\(["\\])', r"\1", match["escaped"]))
        else:
            cells.append(match[0])
        start = match.end() + 1
        if buffer[match.end()] == "\n":
            return cells, start
    return [], start
