"""Text from outside, made safe to store and to show."""


def printable(text: str) -> str:
    """The text with escapes for control characters, NUL and surrogates.

    A terminal would act on the first, and PostgreSQL refuses the others.
    """
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
