"""Turns reads that a later one has replaced into skeletons, where an old result may be edited."""

import re

from scrimp.core.tools import reads_files, tool_family
from scrimp.planner.clearing import MIN_BATCH_TOKENS, Tiny, first_kept, horizon
from scrimp.planner.cuts import MARK, Cut
from scrimp.planner.records import PREAMBLE, Memory, Request
from scrimp.planner.transcript import Result, Transcript
from scrimp.shrink.skeleton import Skeleton

_NOTE = (
    f"{MARK} an old copy of this file, as a skeleton: marked lines are left out. The file is"
    " intact, and a later read of it shows them.]\n"
)
_MAX_LINES = 2000  # Agents stop a read here, not always saying so.
_CUT_SHORT = re.compile(r"(?i)truncated|capped|more lines|showing lines|to continue").search


def supersede(
    request: Request, transcript: Transcript, memory: Memory, tiny: Tiny, skeleton: Skeleton
) -> list[Cut]:
    """For nothing when the cache is cold, and otherwise only if a batch repays its rewrite."""
    terms = request.terms
    kept_s = max(terms.lifetime_s(memory.long), terms.lingers_s)
    cold = not memory.requests or request.at - memory.at > kept_s
    stale = _stale(transcript)
    if not (cold or _pays(request, memory, {result: result.size for result in stale})):
        return []
    # Whatever the provider counted when it cleared, it must go on counting.
    texts = {
        r: text
        for r in stale
        if tiny.surely_counted <= len(text := _skeleton(r, skeleton)) < len(r.text)
    }
    if not (cold or _pays(request, memory, {r: len(r.text) - len(t) for r, t in texts.items()})):
        return []
    cuts = [Cut(result, result.text, ["skeleton"]) for result in texts]
    for result, text in texts.items():
        result.supersede(text)
    return cuts


def _stale(transcript: Transcript) -> list[Result]:
    results, stale = transcript.results, []
    latest: dict[str, Result] = {}
    pointing: list[Result] = []
    for result in reversed(results[first_kept(results) :]):
        call = result.call
        path = call.subject or call.only
        if path and tool_family(call.tool) == "files" and reads_files(call.tool, ""):
            if (later := latest.get(path)) is None:
                if _is_whole(result):
                    latest[path] = result
            elif (
                result.place < transcript.fresh_from
                and not (result.cut or result.error)
                # Some clients report a failed read as a short result like any other.
                and later.whole_size >= result.whole_size / 2
                and not any(_may_point_to(other, result) for other in pointing)
            ):
                stale.append(result)
        if result.cut and not result.superseded:
            pointing.append(result)
    return stale


def _is_whole(result: Result) -> bool:
    text = result.text
    cut_short = _CUT_SHORT(text[:100] + text[-500:]) or text.count("\n") >= _MAX_LINES - 1
    return bool(result.call.only) and not (result.error or result.superseded or cut_short)


def _may_point_to(result: Result, source: Result) -> bool:
    subject = source.call.subject
    return "same as" in result.text and (subject == result.call.subject or subject in result.text)


def _skeleton(result: Result, skeleton: Skeleton) -> str:
    if result.skeleton is None:
        path = result.call.subject or result.call.only
        result.skeleton = _NOTE + skeleton(result.text, path, False, True)
    return result.skeleton


def _pays(request: Request, memory: Memory, going: dict[Result, int]) -> bool:
    """`going` is in bytes. Where entries end only at markers, all but the preamble is rewritten."""
    terms = request.terms
    freed = sum(going.values()) * terms.tokens_per_byte
    if freed < MIN_BATCH_TOKENS:
        return False
    start = PREAMBLE if terms.write > 1 else min(result.place for result in going) - 1
    cached = request.tokens_through(request.last) - request.tokens_through(start)
    extra = (cached - freed) * terms.write_rate(memory.long) - cached * terms.read
    return freed * terms.read * horizon(request, memory) > extra
