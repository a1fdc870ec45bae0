from collections.abc import Iterable


def by_category(rows: Iterable[dict[str, str]]) -> dict[str, int]:
    """The sum of each `category`'s `amount`s in cents, by `money.parse_cents`, in order of first mention."""
    raise NotImplementedError
