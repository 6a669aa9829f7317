"""A proxy outlives edits to the settings file, and follows those to limits, secrets and prices."""

import threading
import time

from msgspec.structs import replace

from scrimp.config.settings import Settings, load_settings
from scrimp.core.errors import ScrimpError
from scrimp.shrink.redaction import Redactor
from scrimp.system.faults import note_fault
from scrimp.system.folders import Stamp, config_file_name, stamp

_FOLLOWED = ("guard", "redact", "prices", "aliases")
_SAVING_SECONDS = 1


class LiveSettings:
    """A value that did not come from the user's settings is a program's own, and stays."""

    def __init__(self, settings: Settings) -> None:
        self.now, self.redactor = settings, Redactor(settings.redact)
        self._stamp, self._loading = stamp(config_file_name()), threading.Lock()
        self._gone_since: float | None = None
        try:
            users = load_settings()
        except ScrimpError:
            users = Settings()
        self._followed = [n for n in _FOLLOWED if getattr(settings, n) == getattr(users, n)]
        self.has_users_prices = {"prices", "aliases"} <= set(self._followed)

    def refresh(self) -> Settings:
        """Never raises. `now` stays the same object until an edit that leaves the file sound."""
        if stamp(config_file_name()) == self._stamp:
            self._gone_since = None
        else:
            with self._loading:
                latest = stamp(config_file_name())
                if latest != self._stamp and (latest or not self._is_being_saved()):
                    self._load(latest)
                    self._stamp, self._gone_since = latest, None
        return self.now

    def _is_being_saved(self) -> bool:
        """An editor empties the file or moves it away just before it writes the new one."""
        self._gone_since = since = self._gone_since or time.monotonic()
        return time.monotonic() - since < _SAVING_SECONDS

    def _load(self, expected: Stamp | None) -> None:
        try:
            users = load_settings()
            if stamp(config_file_name()) != expected:
                return
            now = replace(self.now, **{name: getattr(users, name) for name in self._followed})
            self.redactor, self.now = Redactor(now.redact), now
        except Exception as error:
            note_fault("following an edit to the settings", error)
