"""A proxy outlives edits to the settings file, and follows those to limits, secrets and prices."""

import threading

from msgspec.structs import replace

from scrimp.config.settings import Settings, load_settings
from scrimp.core.errors import ScrimpError
from scrimp.shrink.redaction import Redactor
from scrimp.system.faults import note_fault
from scrimp.system.folders import config_file_name, stamp

_FOLLOWED = ("guard", "redact", "prices", "aliases")


class LiveSettings:
    """A value that did not come from the user's settings is a program's own, and stays."""

    def __init__(self, settings: Settings) -> None:
        self.now, self.redactor = settings, Redactor(settings.redact)
        self._stamp, self._loading = stamp(config_file_name()), threading.Lock()
        try:
            users = load_settings()
        except ScrimpError:
            users = Settings()
        self._followed = [n for n in _FOLLOWED if getattr(settings, n) == getattr(users, n)]
        self.has_users_prices = {"prices", "aliases"} <= set(self._followed)

    def refresh(self) -> Settings:
        """Never raises. `now` stays the same object until an edit that leaves the file sound."""
        if stamp(config_file_name()) != self._stamp:
            with self._loading:
                if (latest := stamp(config_file_name())) != self._stamp:
                    self._load()
                    self._stamp = latest
        return self.now

    def _load(self) -> None:
        try:
            users = load_settings()
            now = replace(self.now, **{name: getattr(users, name) for name in self._followed})
            self.redactor, self.now = Redactor(now.redact), now
        except Exception as error:
            note_fault("following an edit to the settings", error)
