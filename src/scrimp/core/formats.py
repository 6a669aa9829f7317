"""Numbers and names as people read them. The status line imports this, so it imports nothing."""

_CENT = 10**10  # in picodollars
_UNITS = ((10**3, "K"), (10**6, "M"), (10**9, "B"), (10**12, "T"))
_WIDE_SPACES = "\u00a0\u202f\u3000"


def money(picodollars: int | None, partial: bool = False) -> str:
    """None is unknown, which is not free. A `partial` sum leaves out something unpriced."""
    if picodollars is None:
        return "unpriced"
    if picodollars < 0:
        return f"-{money(-picodollars)}"
    cents = (picodollars + _CENT // 2) // _CENT
    if partial:
        return f">${cents / 100:,.2f}"
    return f"${cents / 100:,.2f}" if cents or not picodollars else "<$0.01"


def fine_money(dollars: float | None, partial: bool = False) -> str:
    """With the digits that a single request needs: $0.0042, $0.058, $1.25."""
    if dollars is None:
        return "unpriced"
    if 0 < dollars < 0.00005 and not partial:
        return "<$0.0001"
    digits = 2 if dollars >= 0.9995 or not dollars else 3 if dollars >= 0.00995 else 4
    return f"{'>' * partial}${dollars:,.{digits}f}"


def known_money(dollars: float | None, unpriced: bool) -> str:
    """A sum that may leave out unpriced requests, and is not $0 if it has only those."""
    return fine_money(None if unpriced and not dollars else dollars, unpriced)


def short_count(number: int) -> str:
    """At most five characters: 999, 1.2K, 45.6M, 789M."""
    if number < 1000:
        return str(number)
    for size, unit in _UNITS:
        scaled = number / size
        if scaled < 99.95:
            return f"{scaled:.1f}{unit}"
        if scaled < 999.5:
            break
    return f"{scaled:.0f}{unit}"


def percent(part: int, whole: int | None) -> float | None:
    """To one decimal, with halves rounded up."""
    return (part * 2000 // whole + 1) // 2 / 10 if whole else None


def share(part: int, whole: int) -> str:
    """Empty where there is no whole."""
    return f"{percent(part, whole):.1f}%" if whole else ""


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(milliseconds: int) -> str:
    hours, minutes = divmod(milliseconds // 60_000, 60)
    return f"{hours}h {minutes:02}m" if hours else f"{minutes}m"


def short_duration(milliseconds: int) -> str:
    """45s, 4m, 2h 05m, 3d. Less than none, which a clock set back can give, is 0s."""
    if milliseconds < 60_000:
        return f"{max(0, milliseconds) // 1000}s"
    days = milliseconds // 86_400_000
    return f"{days}d" if days > 1 else duration(milliseconds)


def window_name(minutes: int) -> str:
    """Of a quota: 1m, 5h, 7d."""
    size, unit = next(u for u in ((1440, "d"), (60, "h"), (1, "m")) if minutes % u[0] == 0)
    return f"{minutes // size}{unit}"


def printable(text: str) -> str:
    """Spells out whatever a terminal would obey rather than show, line breaks included."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in _WIDE_SPACES else ascii(c)[1:-1] for c in text)


def well_formed(text: str) -> str:
    """A file's name, a header or a string in JSON may hold what UTF-8 cannot. That becomes `?`."""
    return text.encode(errors="replace").decode()
