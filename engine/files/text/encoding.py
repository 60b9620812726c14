"""Detection of a text file's character encoding."""

import re

import chardet

LEGACY_ENCODINGS = {
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "cp949": "Korean",
    "gb18030": "Simplified Chinese",
    "big5hkscs": "Traditional Chinese",
}
"""The code pages in which Windows saves text. More candidates make the detection of short tables less accurate."""
UNICODE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
DETECTED_ENCODINGS = ("ascii", *UNICODE_ENCODINGS, *LEGACY_ENCODINGS)

# Every byte of a multibyte character is a word byte, so that no character is cut.
_WORD = re.compile(rb"[0-9\x40-\xff]{2,}")
# ASCII and the cp1252 symbols that chardet misclassifies as letters of other scripts. None may be a UTF-8 lead byte.
_NEUTRAL_BYTES = bytes(range(0x80)) + "€‰£°±²³µ½".encode("cp1252")
# Text has almost no control characters. Random bytes have one in twelve, and UTF-16 read as 8-bit text one in two.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")
_MAX_CONTROL_FRACTION = 0.04


def detect_encoding(data: bytes) -> str | None:
    """Return the codec of `data`, or None if it is binary."""
    # In a table, digits and repeated cells outweigh the few words. UTF-16 and UTF-32 cannot be split as bytes.
    words = b" ".join(word for word in dict.fromkeys(_WORD.findall(data)) if word.strip(_NEUTRAL_BYTES))
    return chardet.detect(
        data if has_many_control_characters(data.decode("latin-1")) else words,
        compat_names=False,
        include_encodings=DETECTED_ENCODINGS,
        exclude_encodings=["utf-8-sig"],
        no_match_encoding="cp1252",
        empty_input_encoding="utf-8" if data.isascii() else "cp1252",
    )["encoding"]


def has_many_control_characters(text: str) -> bool:
    # Data loggers pad their files with null bytes.
    unpadded = text.rstrip("\0") or text
    return len(_CONTROL_CHARACTER.findall(unpadded)) > _MAX_CONTROL_FRACTION * len(unpadded)


def format_encoding(encoding: str) -> str:
    """Return "Cyrillic (cp1251)" or "UTF-8"."""
    if encoding in LEGACY_ENCODINGS:
        return f"{LEGACY_ENCODINGS[encoding]} ({encoding})"
    return encoding.upper() if encoding in UNICODE_ENCODINGS else encoding
