"""Shortens tool results before the model first reads them. Every cut is marked where it is made."""

from collections.abc import Callable

from msgspec import Struct

from scrimp.core.subjects import mcp_server
from scrimp.core.tools import is_repeatable, is_search, reads_files, tool_family
from scrimp.planner.clearing import Tiny, boundaries, first_kept, is_clearable
from scrimp.planner.transcript import Result, Transcript, set_text
from scrimp.shrink.outline import names, outline
from scrimp.wire.items import Call

#: Longer results are sent whole: agents cut their own long before this.
MAX_RESULT_BYTES = 2_000_000
MARK = "[scrimp:"
_MIN_SAVED_BYTES = 120
_OUTLINE_SHARE = 0.2
_OUTLINE_NOTE = (
    f"\n\n{MARK} this is not part of the output. Older tool results were cleared to save context;"
    " read a file again before you edit it. They mentioned: "
)
_PADDING = " This output is complete, and nothing was left out of it."


class Cut(Struct, gc=False):
    result: Result  # which now has the text that is sent
    whole: str
    transforms: list[str] = []
    copy: str = ""  # the name under which the whole text must be saved


#: Names the saved copy of a result that may not be had again by repeating its call.
CopyName = Callable[[Result], str]


def cut_fresh(transcript: Transcript, copy_name: CopyName, tiny: Tiny | None) -> list[Cut]:
    """Changes the results that the model has not read. `tiny` is None where nothing is cleared."""
    cuts, fresh = [], transcript.fresh()
    holds = tiny is not None and _last_boundary(transcript) >= 0
    for result in fresh:
        if result.cut:  # This request is a retry.
            continue
        cut = Cut(result, result.text)
        text = _shortened(transcript, cut, copy_name)
        if holds and result is fresh[-1]:
            text += _cleared_outline(transcript)
        if tiny and holds and is_clearable(result):
            text = _padded(text, result.size - len(result.text) + len(text), tiny)
        if text != result.text:
            set_text(result, text)
            cuts.append(cut)
    return cuts


def cut_alone(call: Call, text: str, copy: str) -> tuple[str, list[str]]:
    """Shell or MCP output, for a hook, which sees one result. What it cuts, the proxy leaves."""
    verbatim = _is_ours(call) or reads_files(call.tool, call.subject)
    if verbatim or MARK in text or len(text) >= MAX_RESULT_BYTES:
        return text, []
    how = f"{_how_to_get(copy)} all of it"
    short, transforms = _filtered(call, text, how)
    short += "" if MARK in short else f"\n{MARK} {how}]"
    return (text, []) if len(short) > len(text) - _MIN_SAVED_BYTES else (short, transforms)


def _how_to_get(copy: str) -> str:
    return f"`scrimp receipts {copy}` prints" if copy else "repeat the call for"


def _is_ours(call: Call) -> bool:
    """What scrimp prints may be the whole text of a cut."""
    return call.subject == "scrimp" or mcp_server(call.tool).endswith("scrimp")


def _shortened(transcript: Transcript, cut: Cut, copy_name: CopyName) -> str:
    result = cut.result
    call, text = result.call, result.text
    shell = tool_family(call.tool) == "shell"
    if not (shell or tool_family(call.tool) == "files") or not 200 < len(text) < MAX_RESULT_BYTES:
        return text
    if _asked_again(transcript, result) or MARK in text or _is_ours(call):
        return text
    copy = "" if is_repeatable(call.tool) else copy_name(result)
    whole = _how_to_get(copy)

    transforms: list[str] = []
    if is_search(call.tool) or (shell and not reads_files(call.tool, call.subject)):
        text, transforms = _filtered(call, text, f"{whole} all of it")
    if not transforms and not result.error:
        before = transcript.results[: transcript.results.index(result)]
        transcript.index(len(before))
        gone = _out_of_view(transcript)
        marks: list[str] = []

        def pointer(source: Result | Call, which: str) -> str:
            how = "" if marks else f"; {whole} them"
            where = _describe(source, call, before)
            marks.append(f"{MARK} {which} left out, same as in {where}{how}]")
            return marks[-1]

        output, tag, reminder = text.partition("<system-reminder>")  # The client's words stay.
        output = transcript.seen.point(output, lambda source: source not in gone, pointer)
        text = output + tag + reminder
        transforms = ["repeats"]
    if len(text) > len(result.text) - _MIN_SAVED_BYTES:
        return result.text
    cut.transforms, cut.copy = transforms, copy
    return text


def _out_of_view(transcript: Transcript) -> set[Result]:
    """The results that the model may not be able to read."""
    results, latest = transcript.results, _last_boundary(transcript)
    old = list(filter(is_clearable, results[: latest + 1]))
    if old and latest < len(results) - 1 and (boundary := results[latest].boundary):
        del old[-boundary.keep :]  # Even if the provider counts every one, these stay.
    return {*old, *(result for result in results if result.superseded)}


def _padded(text: str, size: int, tiny: Tiny) -> str:
    """Long enough that the provider surely counts it, if it might have gone either way."""
    if not tiny.is_unsure(size):
        return text
    missing = tiny.surely_counted - size - len(f"\n{MARK}]")
    sentences = max(1, -(-missing // len(_PADDING)))
    return f"{text}\n{MARK}{_PADDING * sentences if missing > 9 else ' complete'}]"


def _cleared_outline(transcript: Transcript) -> str:
    """The names that went with the text, for the first fresh result after a boundary moves."""
    results, latest = transcript.results, _last_boundary(transcript)
    before = len(results) - len(transcript.fresh())
    if before == len(results) or latest < max(0, before - 1):
        return ""
    if latest < before and _OUTLINE_NOTE in results[latest].text:
        return ""
    start, end = first_kept(results[:latest]), first_kept(results)
    going = [result.text for result in results[start:end] if is_clearable(result)]
    transcript.index(0)
    known = transcript.written | {name for result in results[end:] for name in names(result.text)}
    earlier = sum(len(text.partition(_OUTLINE_NOTE)[2]) for text in going)
    listed = outline(going, known, round(sum(map(len, going)) * _OUTLINE_SHARE + earlier / 2))
    return f"{_OUTLINE_NOTE}{listed}]" if listed else ""


def _last_boundary(transcript: Transcript) -> int:
    """Results up to this index may have been cleared."""
    found = boundaries(transcript.results)
    return found[-1][0] if found else -1


def _asked_again(transcript: Transcript, result: Result) -> bool:
    """A call that repeats one whose result was cut is asking for the whole text."""
    if (index := result.earlier) is None:
        return False
    other = transcript.results[index]
    same = other.digest == result.digest or is_repeatable(result.call.tool)
    return same and other.size < other.whole_size


def _filtered(call: Call, text: str, how: str) -> tuple[str, list[str]]:
    """Only output that is recognised, since any command may be printing a file."""
    from scrimp.shrink.output import shorten
    from scrimp.shrink.search import grouped

    if is_search(call.tool):
        short = grouped(text)
        return short, ["search"] if short != text else []
    found = shorten(text)
    if not found.family:
        return text, []
    return found.text + (f"\n{MARK} {how}]" if found.omitted_lines else ""), found.transforms


def _describe(source: Result | Call, asking: Call, before: list[Result]) -> str:
    """A later one of the same description may differ in just these lines, so it is ruled out."""
    call = source.call if isinstance(source, Result) else source
    subject = (
        "this file" if call.subject == asking.subject and "/" in call.subject else call.subject
    )
    alike = [r.call for r in before if (r.call.tool, r.call.subject) == (call.tool, call.subject)]
    later = alike[::-1].index(call) if call in alike else 0
    which = f" ({later} before the latest)" * bool(later)
    return f"the earlier {call.tool}{f' of {subject}' if subject else ''}{which}"
