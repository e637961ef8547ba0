"""Names, numbers and text as LaTeX and as HTML. Names are typeset, and other text is escaped."""

import re
import unicodedata
from html import escape

from argand.datasets.typesetting import pieces

_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_GREEK |= {letter: _GREEK[letter.lower()].capitalize() for letter in "ΓΔΘΛΞΠΣΥΦΨΩ"}
_SIGNS = {"→": "to", "±": "pm", "×": "times", "·": "cdot", "≤": "leq", "≥": "geq", "≈": "approx"}
_COMMANDS = _GREEK | _SIGNS | {"ℓ": "ell", "√": "surd", "∞": "infty"}
_RAISED = dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True))
_LOWERED = dict(zip("₀₁₂₃₄₅₆₇₈₉₊₋", "0123456789+-", strict=True))
_LATEX = (
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\`{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "$": r"$\$$",  # in text, it would need a font that a small LaTeX has only as a bitmap
        "−": "$-$",
        "′": "$'$",
        "°": r"$^\circ$",
        "µ": r"$\mu$",
    }
    | {sign: "\\" + sign for sign in "&%#_{}"}
    | {sign: f"$\\{command}$" for sign, command in _COMMANDS.items()}
    | {sign: f"$^{{{plain}}}$" for sign, plain in _RAISED.items()}
    | {sign: f"$_{{{plain}}}$" for sign, plain in _LOWERED.items()}
)
# What pdfLaTeX reads without a package, beside ASCII: these, and ASCII letters with these accents.
_READABLE = "ßæÆœŒøØłŁ–—‘’“”…"
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True)
)

_HTML = {f"\\{command}": sign for sign, command in _COMMANDS.items()} | {
    r"\to": " → ",
    r"\prime": "′",
    r"\,": "\u202f",
    "-": "−",
    " ": "",
}
_TAGS = {
    "^{": ("<sup>", "</sup>"),
    "_{": ("<sub>", "</sub>"),
    r"\overline{": ('<span style="text-decoration:overline">', "</span>"),
}
# The heads of columns that are named for programs, as a reader would write them.
_HEADINGS = {
    "tprime": "t′",
    "tprime_low": "t′ low",
    "tprime_high": "t′ high",
    "chi2": "χ²",
    "channel_chi2": "χ²",
    "-ln L": "−ln L",
    "delta_ndf": "delta ndf",
    "threshold_95": "95 % threshold",
    "p_value": "p-value",
}
_EXPONENT = re.compile(r"(?<=[0-9])e\+?(-?)0*([0-9]+)")
_SIGN_OF_ZERO = re.compile(r"^[-+](?=0(\.0*)?( |$))")


def column_heading(header: str) -> str:
    """The head of a column as it is printed."""
    return _HEADINGS.get(header, header)


def latex_number(text: str) -> str:
    """A formatted number as LaTeX maths, with a power of ten for an e, and no sign on a zero."""
    return _EXPONENT.sub(r" \\times 10^{\1\2}", _SIGN_OF_ZERO.sub("", text))


def html_number(text: str) -> str:
    """A formatted number as HTML, written as by `latex_number`."""
    unsigned = escape(_SIGN_OF_ZERO.sub("", text))
    return _EXPONENT.sub(r" × 10<sup>\1\2</sup>", unsigned).replace("-", "−")


def _latex_character(character: str) -> str:
    """One character for pdfLaTeX. One that it cannot print is given by its Unicode number."""
    if character in _LATEX:
        return _LATEX[character]
    if character.isspace():
        return " "
    if character in _READABLE or (character.isascii() and character.isprintable()):
        return character
    decomposed = unicodedata.normalize("NFD", character)
    letter, accent = decomposed[0], decomposed[1:]
    if letter.isascii() and letter.isalpha() and accent in _ACCENTS:
        return f"\\{_ACCENTS[accent]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def latex_text(text: str) -> str:
    """Text that LaTeX prints as it is, without any package."""
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", text)))
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens are no dash


def latex(name: str) -> str:
    """A name for LaTeX's text mode."""
    return "".join(f"${x.text}$" if x.is_maths else latex_text(x.text) for x in pieces(name))


def _html_maths(maths: str) -> str:
    """The HTML of the little LaTeX that names are made of."""
    parts, closing = [], []
    for token in re.findall(r"(?:\\[A-Za-z]+|[_^])\{|\\[A-Za-z]+|\\,|.", maths):
        if token.endswith("{"):
            start, end = _TAGS.get(token, ("", ""))
            parts.append(start)
            closing.append(end)
        elif token == "}":
            parts.append(closing.pop())
        else:
            sign = _HTML.get(token, token)
            parts.append(f"<i>{sign}</i>" if sign.isalpha() else escape(sign))
    return "".join(parts).replace("</i><i>", "").replace("<sup>′</sup>", "′")


def html(name: str) -> str:
    """A name as HTML."""
    return "".join(_html_maths(x.text) if x.is_maths else escape(x.text) for x in pieces(name))
