"""What is stored in `.scrimp/`. Times are milliseconds since the epoch."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

MAX_TEXT = 2000
MAX_ITEMS = 200

Text = Annotated[str, Meta(max_length=MAX_TEXT)]
Origin = Literal["cli", "hook", "mcp"]


class Artifact(Struct):
    version: Literal[1] = 1
    origin: Origin = "cli"  # what wrote it last
    at: int = 0
    hash: str = ""  # SHA-256 of its compact JSON, with this field empty


class Action(Struct, forbid_unknown_fields=True):
    text: Text
    done: bool = False


class Task(Struct, forbid_unknown_fields=True):
    """Decisions and next actions can be kept before it has a title."""

    title: Text = ""
    done: bool = False
    acceptance: list[Text] = []
    required: list[Text] = []  # paths from the root
    decisions: list[Text] = []
    next: list[Action] = []

    def open_actions(self) -> list[str]:
        return [action.text for action in self.next if not action.done]


class TaskState(Artifact, forbid_unknown_fields=True):
    task: Task = field(default_factory=Task)
    earlier: list[Task] = []


class Validation(Struct):
    command: str
    at: int
    exit_code: int
    fingerprint: str  # of the source when it began
    changed_during: list[str]  # some of the files that were written while it ran
    output: str  # redacted and shortened; the end of it


class Validations(Artifact):
    runs: list[Validation] = []  # the last of each command, the newest last


class Source(Struct):
    fingerprint: str = ""
    git: bool = False
    head: str = ""  # empty before the first commit
    branch: str = ""  # empty when detached
    stashes: int = 0
    conflicts: int = 0
    uncommitted: int = 0
    #: The hash of each uncommitted file, or without git of every file. Empty for a deleted one.
    files: dict[str, str] = {}
    partial: bool = False  # `files` was too long to store whole


class Failure(Struct):
    command: str
    output: str


class Conversation(Struct):
    agent: str = ""
    session: str = ""
    goal: str = ""
    prompts: list[str] = []  # the user's later words, corrections included, in order
    prompts_left_out: int = 0
    todos: list[str] = []
    edited: list[str] = []  # the latest first
    edited_left_out: int = 0
    failure: Failure | None = None
    last_reply: str = ""


class Handoff(Artifact):
    source: Source = field(default_factory=Source)
    task: Task = field(default_factory=Task)
    required: dict[str, str] = {}  # the hash of each required file, and of those that they import
    validations: dict[str, str] = {}  # each command's verdict
    conversation: Conversation = field(default_factory=Conversation)
