"""Tokenizer patterns for punctuation that spaCy's English rules do not split from a word."""

from ...normalization import SUPERSCRIPTS

_CLOSING = """[)"”’']"""
# A capitalized word that is not part of an identifier, a path, a query or an address.
_FIRST_WORD = r"(?:[A-ZÀ-Þ][a-zß-ÿ]+|I|A)(?![\w(=/@]|\.\w)"
_FIRST_PRONOUN = r"(?:Th(?:e|ey|ere|ese|is|at)|It|We|He|She|You|My|Our|But|I)\b(?![(=/@.])"
# A missing space after a sentence. spaCy splits only at a period after a lowercase letter.
_MISSING_SPACE = (
    rf"(?<=[\w%]|{_CLOSING})[!?]+(?={_CLOSING}?{_FIRST_WORD})",  # 2019?No
    rf"(?:(?<=\d\d|[^(]\))|(?<=[%\"”’']))\.(?={_CLOSING}?{_FIRST_WORD})",  # (again).We, not f().X
    rf"(?<=[A-Z\d])(?<!\b[A-Z])\.(?={_FIRST_PRONOUN})",  # NASA.The, but not IO.File
    rf"(?<=[^(])(?:{_CLOSING}|%)(?=[.!?]+{_FIRST_WORD})",  # the bracket of (again).We
    rf"(?<=\w)\.(?=\){_FIRST_WORD})|(?<=[.!?]){_CLOSING}(?={_FIRST_WORD})",  # (again.)We
)

SUFFIXES = (
    r"(?<=.[\[(])[^\W_][\w,–-]{0,20}",  # granite.[3], so that spaCy's rules reach the period
    # granite.³ and granite¹⁻³, but not km³
    rf"(?:(?<=[A-Za-z]{{3}})|(?<=[.,;:!?%])|(?<=.{_CLOSING}))(?<![{SUPERSCRIPTS}].)"
    rf"[{SUPERSCRIPTS}]+(?:[,˒⁻–-][{SUPERSCRIPTS}]+)*",
    r"(?<=.)[†‡]",
)
INFIXES = (
    r"[\[\]]",
    r"(?<=[a-z]{2})[.,;:](?=\[)",  # granite.[3]It
    r"(?<=[A-Za-z]{2})[!?;]+(?=[A-Za-z])(?!\w{1,40}=)",  # good!Bad, but not search?page=2
    # The lookahead rejects most positions at once.
    rf"(?=[.!?%]|{_CLOSING})(?:{'|'.join(_MISSING_SPACE)})",
)
