"""Finds the compactions that Codex sends to the model that it is leaving, and logs as the next's.

It does so before a prompt, if the new model cannot read the old one's summaries or has a smaller
window. Only later lines show that, so such a request waits for them.
"""

from msgspec import Struct
from msgspec.structs import replace

from scrimp.core.turn import Findings, Turn
from scrimp.logs.codex_records import Compaction, Event, TurnSettings


class _Model(Struct, frozen=True, omit_defaults=True):
    name: str = ""
    summaries: str = ""  # the same for models that can read each other's
    window: int = 0


class Switch(Struct, omit_defaults=True, gc=False):
    old: _Model = _Model()  # of the last turn that had a prompt
    new: _Model = _Model()
    opening: bool = False  # the turn's settings have not been logged yet
    held: Turn | None = None

    def started(self, event: Event, found: Findings) -> None:
        self.ended(found)
        self.new, self.opening = _Model(window=event.model_context_window or 0), True

    def requested(self, turn: Turn, found: Findings) -> None:
        self.went_on(found)
        switching = self.opening and turn.model != self.old.name and (self.old.name or turn.purpose)
        if switching and not self.held:
            self.held = turn
        else:
            found.turns.append(turn)

    def compacted(self, record: Compaction) -> None:
        """A fork's own file names its parent's model nowhere else."""
        if last := record.resume_metadata and record.resume_metadata.previous_turn_settings:
            self.old = replace(self.old, name=last.model or "", summaries=last.comp_hash or "")

    def settled(self, context: TurnSettings) -> None:
        self.new = _Model(context.model or "", context.comp_hash or "", self.new.window)
        self.opening = False

    def went_on(self, found: Findings) -> None:
        """A turn that only compacts never does. The user asked for it, of the new model."""
        if self.opening or (self.old is self.new and not self.held):
            return
        old, new = self.old, self.new
        unreadable = old.summaries and new.summaries and old.summaries != new.summaries
        if self.held and old.name and (unreadable or old.window > new.window > 0):
            self.held.model = old.name
        self.old = new
        self.ended(found)

    def ended(self, found: Findings) -> None:
        if self.held:
            found.turns.append(self.held)
            self.held = None
