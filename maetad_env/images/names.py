"""What a folder's name says that it holds."""

import re
import unicodedata

_PLAINLY_GOOD = frozenset({"good", "ok", "okay"})
_GOOD_WORDS = _PLAINLY_GOOD | {"normal", "pass", "passed", "nominal"}
_DEFECT_WORDS = frozenset(
    {"bad", "ng", "nok", "ko", "abnormal", "anomalous", "anomaly", "anomalies", "damaged", "broken"}
    | {
        "defect",
        "defects",
        "defective",
        "fail",
        "failed",
        "faulty",
        "reject",
        "rejects",
        "rejected",
    }
)
_NEGATIONS = frozenset({"no", "non", "not", "without"})
_FILLER_WORDS = frozenset(
    {"images", "imgs", "parts", "photos", "pictures", "samples", "any", "visible"}
)
_TRAIN_NAMES = frozenset({"train", "training"})
_TEST_NAMES = frozenset({"test", "testing", "val", "valid", "validation"})
_MASK_NAMES = frozenset({"ground_truth", "groundtruth", "ground truth", "gt", "mask", "masks"})


def role(name: str) -> str | None:
    """`train`, `test`, `masks`, `good` or `defective`; None for any other name.

    A name that could be read either way is `defective`, which is never learned from.
    """
    for found, known in (("train", _TRAIN_NAMES), ("test", _TEST_NAMES), ("masks", _MASK_NAMES)):
        if fold(name) in known:
            return found
    words = ["", *_words(name), ""]
    defects = [place for place, word in enumerate(words) if word in _DEFECT_WORDS]
    if defects:
        return "good" if all(_is_denied(words, place) for place in defects) else "defective"
    if _GOOD_WORDS.intersection(words):
        return "defective" if _NEGATIONS.intersection(words) else "good"
    return None


def may_be_a_part(name: str) -> bool:
    """Whether a name that reads as good could as well be a part's, such as `band_pass_filter`."""
    return bool(subject(name)) and not (_PLAINLY_GOOD | _DEFECT_WORDS).intersection(_words(name))


def _is_denied(words: list[str], place: int) -> bool:
    """As in `no defect`, `defect free` and `defect: no`, but not `broken, no cap`."""
    after = words[place + 1]
    denied_after = after == "free" or (after in _NEGATIONS and not words[place + 2])
    return (words[place - 1] in _NEGATIONS) != denied_after


def subject(name: str) -> frozenset[str]:
    """The words that are no part of a label, such as `front` in `ok_front`."""
    return frozenset(_words(name)) - _GOOD_WORDS - _DEFECT_WORDS - _NEGATIONS - {"free"}


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _words(name: str) -> list[str]:
    spaced = fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    text = " ".join(re.findall(r"[^\W\d_]+|\d+", spaced))
    # In `defect no 1`, `no` is a number.
    text = re.sub(r"\bno (?=\d)|\d+", "", text).replace("free of", "without")
    return [word for word in text.split() if word not in _FILLER_WORDS]
