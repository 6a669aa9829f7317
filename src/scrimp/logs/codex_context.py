"""Sizes and names of what a Codex rollout adds to the context."""

from contextlib import suppress
from operator import attrgetter

from scrimp.core.jsonish import BAD_DATA
from scrimp.core.subjects import MAX_NAME, command_family
from scrimp.core.turn import REPLY_KINDS, Entry
from scrimp.logs.codex_records import Compaction, Completed
from scrimp.logs.reader import MAX_WAITING
from scrimp.wire.responses_items import SCRIPT_TOOLS, Items, item_of

_KIND = attrgetter("kind")


class Context(Items, omit_defaults=True):
    replies_follow_counts: bool = False  # as they do in early versions

    def has_reply(self) -> bool:
        return not REPLY_KINDS.isdisjoint(map(_KIND, reversed(self.waiting)))

    def take(self) -> list[Entry]:
        """A request may be logged after its tools have run. Their results belong to the next."""
        end = len(self.waiting)
        while end and self.waiting[end - 1].kind == "result":
            end -= 1
        if self.replies_follow_counts or not end or self.waiting[end - 1].kind not in REPLY_KINDS:
            end = len(self.waiting)
        entries, self.waiting = self.waiting[:end], self.waiting[end:]
        return entries

    def trim(self) -> None:
        del self.waiting[:-MAX_WAITING], self.nested[:-MAX_WAITING]

    def compacted(self, record: Compaction) -> None:
        self.waiting = [Entry("reset")]
        for item in record.replacement_history or ():
            with suppress(*BAD_DATA):
                self.add(item_of(item))
        if all(entry.kind != "summary" for entry in self.waiting):
            self.waiting.append(Entry("summary", len(record.message)))

    def completed(self, item: Completed) -> None:
        if item.type == "CommandExecution":
            made, tool, about = item.aggregated_output, "exec_command", command_family(item.command)
        elif item.type == "McpToolCall":
            made, tool, about = item.result, f"mcp__{item.server}__{item.tool}", ""
        elif item.type == "FileChange":
            made, tool, about = item.stdout, "apply_patch", next(iter(item.changes), "")
        else:
            return
        if item.id not in self.calls and any(n in SCRIPT_TOOLS for n, _ in self.calls.values()):
            self.nested.append(Entry("result", len(made) + 1, tool[:MAX_NAME], about[:MAX_NAME]))
