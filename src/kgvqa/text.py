"""The one normaliser: concept names, image keys, words, their singular forms and lemmas."""

import re
import unicodedata
from functools import lru_cache

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif"})
ARTICLES = frozenset({"a", "an", "the"})

_COCO_NAME = re.compile(r"COCO_[a-z-]+\d{4}_(\d+)|(\d{12})", re.IGNORECASE | re.ASCII)
_POSSESSIVE = re.compile(r"['\u2019]s\b")
_SILENT_MARKS = re.compile(r"['\u2019.]")
_WORD = re.compile(r"[^\W_]+")
_APOSTROPHES_AND_PERIODS = re.compile(r"['\u2019]|\.(?!\d)")
_WORD_OR_NUMBER = re.compile(r"(?:[^\W_]|\.)+")
_TELLING_SIGNS = re.compile(r"[$£€¥₹+#%<>]|(?<!\w)-(?=\d)")
_ALIAS_SEPARATOR = re.compile(r",|/| or ")
_PLURAL_ENDINGS = [
    (re.compile(plural + "$"), singular)
    for plural, singular in {
        "people": "person",
        "children": "child",
        "men": "man",
        "feet": "foot",
        "teeth": "tooth",
        "geese": "goose",
        "^mice": "mouse",
        "^oxen": "ox",
        "(cact|fung|octop)i": r"\1us",
        "(kni|wi|li)ves": r"\1fe",
        "(l|ea|oa|ar|oo|ie)ves": r"\1f",
        "(..[^aeiou]|fl|fr|sk)ies": r"\1y",
        "(ss|ch|sh|bus|gas|lens|[ou]x|to)es": r"\1",
        "(.[^s])s": r"\1",
        "([sxzo])es": r"\1",
    }.items()
]
# Without its last letter each of these is another thing.
_NOT_PLURALS = frozenset({"shorts", "pants", "jeans", "blinds", "goggles", "tongs", "news", "does", "his"})


def concept_name(phrase: str) -> str:
    """`Ice_Cream ` is `ice cream`. Punctuation stays, so that `u.s.a.` and `c++` are themselves."""
    return " ".join(unicodedata.normalize("NFC", phrase).lower().replace("_", " ").split())


def identifier(value: object) -> str | None:
    """An id from JSON, where tools that pass it through a table turn 7 into "7" or 7.0. None if it is no id."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return (str(value).strip() or None) if type(value) in (int, str) else None


def image_key(name: str | float) -> str:
    """`136`, `000000000136.jpg` and `val2014/COCO_val2014_000000000136.jpg` are one image; `a/1` is not `b/1`."""
    path = unicodedata.normalize("NFC", identifier(name) or "").replace("\\", "/").removeprefix("./")
    stem, dot, suffix = path.rpartition(".")
    if dot + suffix.lower() in PHOTO_SUFFIXES:
        path = stem
    if coco := _COCO_NAME.fullmatch(path.rpartition("/")[2]):
        path = coco[1] or coco[2]
    return (path.lstrip("0") or "0") if path.isdecimal() else path


def words(text: str) -> list[str]:
    """Lower-case words without punctuation, split on hyphens and slashes too."""
    return _WORD.findall(_SILENT_MARKS.sub("", _POSSESSIVE.sub(" s", concept_name(text))))


@lru_cache(maxsize=1 << 20)
def match_form(answer: str) -> str:
    """Lower-cased, without punctuation and articles, and lemmatised word by word."""
    import simplemma  # Graph commands start without it.

    found = _WORD_OR_NUMBER.findall(_APOSTROPHES_AND_PERIODS.sub("", answer.lower()))
    content = [word for word in found if word not in ARTICLES] or found  # "A" may be the answer itself.
    return " ".join(simplemma.lemmatize(word, lang="en").lower() for word in content) or answer.strip()


@lru_cache(maxsize=1 << 20)
def answer_form(answer: str) -> str:
    """Equal for spellings of one answer. Unlike the match form, it tells `$5` from `£5`, and `-18` from `18`."""
    return match_form(answer) + "".join(_TELLING_SIGNS.findall(answer))


def singulars(phrase: str) -> list[str]:
    """What the phrase could be the plural of, the likeliest first: `cookies` gives `cooky` and `cookie`.

    Callers look these up among real labels or concepts. A lemmatiser picks one form, and often the verb's:
    `leave` for `leaves`, `build` for `building`.
    """
    start, space, last = phrase.rpartition(" ")
    if last in _NOT_PLURALS:
        return []
    return [start + space + ending.sub(to, last) for ending, to in _PLURAL_ENDINGS if ending.search(last)]


def aliases(label: str) -> list[str]:
    """`television,tv`, `tv or monitor` and `museum/indoor` each hold two names."""
    return [alias for part in _ALIAS_SEPARATOR.split(concept_name(label)) if (alias := part.strip())]


def plain_name(label: str) -> str:
    """The one name by which a model is told of the label."""
    return (aliases(label) or [label])[0]


def concept_candidates(label: str) -> list[str]:
    """The concept names that a label may stand for, the most literal first."""
    candidates = []
    for alias in aliases(label):
        unhyphenated = " ".join(alias.replace("-", " ").split())
        candidates += [alias, unhyphenated, *singulars(unhyphenated)]
    return list(dict.fromkeys([concept_name(label), *filter(None, candidates)]))
