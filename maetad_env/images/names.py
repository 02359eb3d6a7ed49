"""What a folder's name says that it holds."""

import re
import unicodedata

_GOOD_WORDS = frozenset({"good", "ok", "okay", "normal", "pass", "passed", "nominal"})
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
_FILLER_WORDS = frozenset({"images", "imgs", "parts", "photos", "pictures", "samples"})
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
    if any(words[place - 1] not in _NEGATIONS and words[place + 1] != "free" for place in defects):
        return "defective"
    for place, word in enumerate(words):
        if word in _GOOD_WORDS:
            return "defective" if _NEGATIONS & set(words[:place]) else "good"
    return "good" if defects else None


def subject(name: str) -> frozenset[str]:
    """The words that are no part of a label, such as `front` in `ok_front`."""
    words = frozenset(word for word in _words(name) if not word.isdigit())
    return words - _GOOD_WORDS - _DEFECT_WORDS - _NEGATIONS - _FILLER_WORDS - {"free"}


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
