"""A report's facts, in words."""

from typing import TypeAlias

Fact: TypeAlias = bool | float | None
Facts: TypeAlias = dict[str, Fact]


def in_words(fact: Fact) -> str:
    if fact is None:
        return "undefined"
    if isinstance(fact, bool):
        return "yes" if fact else "no"
    return f"{round(fact, 9):.3g}" if abs(fact) < 100 else f"{fact:,.0f}"


def describe(title: str, facts: Facts) -> str:
    return "\n".join([title, *(f"  {name}: {in_words(fact)}" for name, fact in facts.items())])
