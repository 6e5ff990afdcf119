"""Makes file names, class names and other outside text safe to display."""

import unicodedata

# Spaces other than U+0020 and the zero-width joiners are not "printable" to Python, but they are
# harmless, and Persian, Japanese and emoji need them.
_JOINERS = "\u200c\u200d"


def escape_text(text: object) -> str:
    r"""Return ``str(text)`` with Python escapes in place of unprintable characters.

    Those include control characters, bidirectional overrides and the surrogates that stand for
    undecodable bytes. Backslashes are kept, so escaping a second time changes nothing.

    >>> print(escape_text("caf\xe9\x1b[31m\n"))
    café\x1b[31m\n
    """
    return "".join(
        character
        if character.isprintable()
        or character in _JOINERS
        or unicodedata.category(character) == "Zs"
        else ascii(character)[1:-1]
        for character in str(text)
    )
