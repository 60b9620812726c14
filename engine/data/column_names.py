"""Parsing of column names: their words, their units, and whether they denote measurement errors."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from modescope.engine.core.formatting import format_list, quote_text

_BRACKETED_UNIT = re.compile(r"(.*\S)\s*[\[(]([^\[\]()]+)[\])]")
_SUFFIXED_UNIT = re.compile(r"(.+)[ _./]([^ _./]+)")
# Only these count as units after an underscore or a space, where any other word may follow too.
_SUFFIX_UNITS = re.compile(
    r"[nuμmck]?m|[uμmk]?g|[nuμm]?s|sec|min|[uμm]l|[km]?hz|mv|k?pa|px|pixels?|deg|rad|ft|lbs?|pct|%"
)
_BASE_UNIT = r"(?:[pnuμmcdkMG]?(?:m|g|s|[lL]|Hz|V|A|W|J|N|Pa|mol|M|eV|bar|rad|S|T)|min|h|d|yr|K|°[CF]?|Å|pp[mb]|dB)"
_UNIT_EXPRESSION = re.compile(rf"[\[(].*[\])]|{_BASE_UNIT}\^?[-−]?\d?(?:[ /·*]{_BASE_UNIT}\^?[-−]?\d?)*|1/{_BASE_UNIT}")
_UNIT_WORDS = re.compile(r"a\.?u\.?|(count|degree|micron|second|minute|hour|day|year|met(er|re)|gram|unit)s?")
_ERROR_WORD = r"err|error|stderr|unc|uncert|uncertainty|uncertainties"
# These denote an error only beside the name of another column: sigma_x beside x. Alone, they may be measurements.
_ERROR_AFFIX = (
    rf"{_ERROR_WORD}|errors|sigma|sig|σ|(?:std?|standard) ?dev(?:iation)?|(?:std|standard) ?err(?:or)?|std|sd|sem?"
    r"|var|variance|rms|precision|accuracy|ci(?: ?\d\d)?(?: (?:low|high|lower|upper))?"
)
# The other affixes need a separator, or "base" would be the standard error of "Ba".
_CONCATENATED_ERROR_AFFIX = r"err|error|unc|sigma|σ|std"
_ERROR_PATTERNS = (
    re.compile(rf"(?:(?:e|{_ERROR_AFFIX})(?: of| in)? |{_CONCATENATED_ERROR_AFFIX})(.+)"),
    re.compile(rf"(.+?)(?: (?:{_ERROR_AFFIX})|{_CONCATENATED_ERROR_AFFIX})"),
)
_ERROR_NAME = re.compile(rf"(?:.+ )?(?:{_ERROR_WORD})(?! rate| count)(?: .+)?")


def split_name_and_unit(name: str) -> tuple[str, str | None]:
    """Split "x [nm]" or "mass_g" into the quantity and its unit."""
    name = unicodedata.normalize("NFKC", name).strip()
    # In "Position (X)" and "mass (SD)", the brackets hold part of the name.
    if (match := _BRACKETED_UNIT.fullmatch(name)) and not re.fullmatch(f"[xyz]|{_ERROR_AFFIX}", match[2].lower()):
        return match[1], _normalise_micro_prefix(match[2].strip())
    if (match := _SUFFIXED_UNIT.fullmatch(name)) and _SUFFIX_UNITS.fullmatch(match[2].lower()):
        return match[1], _normalise_micro_prefix(match[2].lower())
    return name, None


def _normalise_micro_prefix(unit: str) -> str:
    """Replace the ASCII prefix u with μ, as in um."""
    return re.sub(r"\bu(?=(?:[mgslLMVA]|mol)\b)", "μ", unit)


def find_common_unit(names: Sequence[str]) -> str | None:
    """Return the unit that all these names state, if they do."""
    units = {split_name_and_unit(name)[1] for name in names}
    return units.pop() if len(units) == 1 else None


def is_unit(text: str) -> bool:
    """Return whether `text` is a unit, such as mm, m/s² or anything in brackets."""
    text = unicodedata.normalize("NFKC", text).strip()
    return any(
        [_UNIT_EXPRESSION.fullmatch(text), _SUFFIX_UNITS.fullmatch(text.lower()), _UNIT_WORDS.fullmatch(text.lower())]
    )


def split_words(name: str) -> list[str]:
    """Return the words of a name without its unit, in lower case: "TrackID" gives track and id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", split_name_and_unit(name)[0])
    return re.findall(r"[^\W_]+|#", re.sub(r"±|\+/-", " error ", spaced.lower()))


def normalise_name(name: str) -> str:
    """Return the words of `name`, joined by spaces."""
    return " ".join(split_words(name))


def is_error_name(normalized_name: str) -> bool:
    """Return whether the name denotes an error by itself, such as "horizontal error" or "uncertainty"."""
    return _ERROR_NAME.fullmatch(normalized_name) is not None


def is_error_of(normalized_name: str, quantities: Collection[str]) -> bool:
    """Return whether the name denotes the error of one of `quantities` (normalized names), as "e x" does of "x"."""
    return any((match := pattern.fullmatch(normalized_name)) and match[1] in quantities for pattern in _ERROR_PATTERNS)


def make_unique_names(headings: Sequence[str]) -> list[str]:
    """Return a nonempty, single-line, unique name for each header cell."""
    normalised_headings = [" ".join(heading.split()) for heading in headings]
    reserved = set(normalised_headings)
    suffix_counters: dict[str, int] = {}
    names = []
    for index, heading in enumerate(normalised_headings):
        name = stem = heading or f"column {index + 1}"
        if stem in suffix_counters or not heading:
            while name in reserved:
                suffix_counters[stem] = suffix_counters.get(stem, 1) + 1
                name = f"{stem}_{suffix_counters[stem]}"
        suffix_counters.setdefault(stem, 1)
        reserved.add(name)
        names.append(name)
    return names


def find_column(names: Sequence[str], requested_name: str) -> int:
    """Return the index of `requested_name`. Letter case and the unit are optional if the match is unique."""
    if requested_name in names:
        return names.index(requested_name)
    folded = unicodedata.normalize("NFKC", requested_name).strip().casefold()
    for forms in (names, [split_name_and_unit(name)[0] for name in names]):
        matches = [
            index for index, form in enumerate(forms) if unicodedata.normalize("NFKC", form).casefold() == folded
        ]
        if len(matches) == 1:
            return matches[0]
    available_names = format_list([*map(quote_text, names)], 20)
    raise ValueError(f"There is no column {quote_text(requested_name)}. The columns are {available_names}.")
