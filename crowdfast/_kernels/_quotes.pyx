"""Check the quotes in delimited text. A parser reads on past one left open, swallowing rows."""
from libc.stdint cimport uint8_t
from libc.string cimport memchr


cdef inline bint is_line_end(uint8_t byte) noexcept nogil:
    return byte == b"\n" or byte == b"\r"


cdef inline bint is_edge(
    const uint8_t[::1] text, Py_ssize_t at, uint8_t separator
) noexcept nogil:
    """Return whether text[at] lies between cells."""
    return not 0 <= at < text.shape[0] or text[at] == separator or is_line_end(text[at])


cdef inline Py_ssize_t past_spaces(
    const uint8_t[::1] text, Py_ssize_t at, Py_ssize_t step, uint8_t separator
) noexcept nogil:
    while 0 <= at < text.shape[0] and text[at] == b" " and text[at] != separator:
        at += step
    return at


def survey(const uint8_t[::1] text, uint8_t separator):
    """Look at every quoted cell.

    Return the offset of the first whose quote is left open, or -1; whether any holds a line end;
    and whether any starts with spaces. A quote is left open if the text ends first, or if the next
    lone quote is on a later line and in the middle of a cell.
    """
    cdef Py_ssize_t at = 0, n = text.shape[0], start, left_open = -1
    cdef const uint8_t* found
    cdef bint spans, multiline = False, spaced = False
    with nogil:
        while at < n:
            found = <const uint8_t*>memchr(&text[at], b'"', n - at)
            if not found:
                break
            start = found - &text[0]
            at = start + 1
            if not is_edge(text, past_spaces(text, start - 1, -1, separator), separator):
                continue
            spaced |= not is_edge(text, start - 1, separator)
            spans = False
            while at < n:
                if text[at] == b'"':
                    if at + 1 == n or text[at + 1] != b'"':
                        break
                    at += 1
                spans |= is_line_end(text[at])
                at += 1
            if at == n or (
                spans and not is_edge(text, past_spaces(text, at + 1, 1, separator), separator)
            ):
                left_open = start
                break
            multiline |= spans
            at += 1
    return left_open, multiline, spaced
