"""What a column's header says about its contents."""

import re
import unicodedata
from functools import lru_cache

from condbias.table.cells import holds_number


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_AGE = _set("age ages cra bp date c14age 14cage")
_VALUE = _AGE | _set("value values result results")
_ERROR = _set("error errors err sd std se sem sig sigma σ ± uncertainty unc u 1s 2s")
_MAYBE_ERROR = _ERROR | _set(
    "s e dev deviation pm mu ci rsd cv var variance precision esd uc fehler erreur errore incertitude"
)
_QUALIFIERS = _set("14c c14 14 c radiocarbon conventional uncal measured reported yr yrs year years in bp")
_ERROR_QUALIFIERS = _QUALIFIERS | _set("1 2 one standard combined quoted expanded k 95")
_LAB = _set("lab laboratory")
_LAB_QUALIFIERS = _set("code id no nr number name")
_LABEL = _set(
    "id label run code name identifier sampleid samplecode resultid runid labcode labid labno labnumber"
)
_COUNTS = _set("n k year no nr number replicate rep sample group batch")

_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_EXPANDED = re.compile(
    r"(?<![A-Za-z0-9])U(?![A-Za-z])"
    r"|(?i:expanded|(?<![a-z])ci(?![a-z])|(?<!\d)9[059](?!\d)|k ?= ?(?:[2-9]|1[.,]9)"
    r"|(?<![\d.])(?:[23]|1[.,]96|two)[ _*x×-]*(?:σ|sigma|sig|sd|se|std|s|u)(?![a-z]))"
)
_UNITS = re.compile(
    r"[(\[].*[)\]]|(14c )?(y|a|yrs?|years?|ka|bp)( ?bp)?|pmc|pp[mbt]|[%‰]|[a-zµμ]{1,4}/[a-z]{1,3}",
    re.IGNORECASE,
)

# Each header is asked about many times over.
_remembered = lru_cache(512)


def key(text: str) -> str:
    """Text with differences of case, spacing and Unicode form removed."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@_remembered
def _words(name: str) -> list[str]:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    name = re.sub(r"\+/?-", "±", key(name).replace("−", "-"))
    name = re.sub(r"(?<=\d)(?=s[deit])", " ", name)
    name = re.sub(r"(st|std|standard)[\W_]{0,2}dev(iation)?", "sd", name)
    return re.findall(r"[±σ]|[^\W_σ]+", name)


@_remembered
def _main_words(name: str) -> list[str]:
    """The words outside brackets, which hold units."""
    return _words(_BRACKETS.sub(" ", name)) or _words(name)


def _made_of(name: str, required: frozenset[str], allowed: frozenset[str]) -> bool:
    words = set(_main_words(name))
    return bool(words & required) and words <= required | allowed


@_remembered
def is_value(name: str) -> bool:
    """True also for a header such as 'age ± error', whose cells hold both."""
    return _made_of(_BRACKETS.sub(" ", name).partition("±")[0], _VALUE, _QUALIFIERS)


@_remembered
def is_age(name: str) -> bool:
    """An age in years, which nobody gives to three decimals."""
    words = set(_words(name))
    return bool(words & _AGE) and not words & _set("ka kyr ky ma myr ga")


@_remembered
def is_error(name: str, value_name: str = "") -> bool:
    """An error of the column `value_name`: 'age error' fits 'age' but not 'd13C'."""
    own = frozenset(_words(value_name)) - _ERROR
    return _made_of(name, _ERROR, _ERROR_QUALIFIERS | own | (_VALUE if is_value(value_name) else frozenset()))


@_remembered
def may_be_error(name: str) -> bool:
    return is_expanded(name) or any(
        word in _MAYBE_ERROR or re.search("err|uncert|sigma|sd$", word) for word in _words(name)
    )


@_remembered
def is_expanded(name: str) -> bool:
    return bool(_EXPANDED.search(name))


@_remembered
def speaks_of_expanded(title: str) -> bool:
    """Stricter than `is_expanded`, because a title's 95 or U may mean anything."""
    return bool(re.search(r"\b(2|two)[ -]?(σ|sigma|sd?\b)|\bk ?= ?2|expanded unc|\b95 ?%", key(title)))


@_remembered
def is_one_sigma(name: str) -> bool:
    return bool(set(_words(name)) & _set("u 1s 1"))


@_remembered
def is_standard(name: str) -> bool:
    return is_one_sigma(name) or bool(set(_words(name)) & _set("sd std standard se sigma σ"))


@_remembered
def is_relative(name: str) -> bool:
    return bool(set(_words(name)) & _set("rel relative rsd cv"))


@_remembered
def is_percentage(name: str) -> bool:
    return bool(re.search(r"(?<![\d ]) *%", f"_{name}"))


@_remembered
def is_coverage(name: str) -> bool:
    return _main_words(name) in (["k"], ["coverage", "factor"])


@_remembered
def is_lab(name: str) -> bool:
    return _made_of(name, _LAB, _LAB_QUALIFIERS) or key(name) in ("labcode", "labid")


@_remembered
def is_plain_lab(name: str) -> bool:
    return key(name) in _LAB


@_remembered
def is_label(name: str) -> bool:
    return "".join(_words(name)) in _LABEL


@_remembered
def is_count(name: str) -> bool:
    return key(name) in _COUNTS or is_lab(name) or is_label(name)


@_remembered
def is_censoring_flag(name: str) -> bool:
    return "censored" in _words(name)


@_remembered
def is_unit(cell: str) -> bool:
    return bool(_UNITS.fullmatch(cell.strip())) and not holds_number(cell.strip(" ()[]"))


@_remembered
def is_known(name: str) -> bool:
    return is_value(name) or is_error(name) or is_lab(name) or is_label(name)
