"""Adds settings to the user's file. Its comments and its own values stay as they are."""

import tomllib
from datetime import date
from typing import Any, Literal

import msgspec
import tomlkit
from msgspec import Struct

from scrimp.config.reference import template
from scrimp.config.settings import Settings, load_settings
from scrimp.config.upstreams import OFFICIAL, all_upstreams
from scrimp.core.errors import ScrimpError
from scrimp.imports.configs import Option
from scrimp.pricing.catalogue import Catalogue
from scrimp.system.files import write_atomically
from scrimp.system.folders import config_file

Result = Literal["added", "unchanged", "left out"]

_YOURS: tuple[Result, str] = "left out", "your settings already have another value"
_SAME: tuple[Result, str] = "unchanged", "already so"


class Outcome(Struct):
    option: str
    result: Result
    setting: str
    detail: str  # the value that was added, or why none was


class SettingsFile:
    def __init__(self, with_keys: bool) -> None:
        self.path, self._with_keys, self._changed = config_file(), with_keys, False
        text = template()
        if self.path.exists():
            load_settings()  # A file that is already wrong gets its usual message.
            text = self.path.read_bytes().decode("utf-8-sig")
        self._document = tomlkit.parse(text)

    def take(self, option: Option) -> Outcome:
        result, detail = self._take(option)
        self._changed |= result == "added"
        return Outcome(option.name, result, option.setting, detail)

    def get(self, setting: str) -> Any:
        """None if the file does not set it."""
        return self._document.unwrap().get(setting)

    def put(self, setting: str, value: str | bool | None) -> None:
        """None removes it, or writes its default if its line has a comment to keep."""
        item = self._document.item(setting) if value is None else None
        if isinstance(item, tomlkit.items.Item) and not item.trivia.comment:
            del self._document[setting]
        else:
            self._document[setting] = getattr(Settings(), setting) if value is None else value
        self._changed = True

    def save(self) -> None:
        if not self._changed:
            return
        text = self._document.as_string()
        try:
            if tomllib.loads(text) != self._document.unwrap():
                raise ValueError("its layout is unusual")
            write_atomically(self.path.resolve(), text.encode())
        except (OSError, ValueError) as error:
            raise ScrimpError(f"Cannot add to {self.path}, which is unchanged: {error}.") from None

    def _take(self, option: Option) -> tuple[Result, str]:
        if option.reason:
            return "left out", option.reason
        if option.secret and not self._with_keys:
            return "left out", "it holds a credential, which only --keys copies"
        setting, _, name = option.setting.partition(".")
        try:
            if setting == "upstreams":
                return self._upstream(name, option.value, option.secret)
            if setting == "prices":
                return self._price(option.value)
            return self._single(setting, option.value)
        except (ValueError, ScrimpError) as error:
            return "left out", f"its value is not valid: {str(error).partition(' - at')[0]}"

    def _single(self, setting: str, given: object) -> tuple[Result, str]:
        value = getattr(_settings({setting: given}), setting)
        if value == self._document.get(setting, getattr(Settings(), setting)):
            return _SAME
        if setting in self._document:
            return _YOURS
        self._document[setting] = item = tomlkit.item(value)
        return "added", item.as_string()

    def _upstream(self, name: str, given: dict[str, Any], secret: bool) -> tuple[Result, str]:
        new = all_upstreams(_settings({"upstreams": {name: given}}).upstreams)[name]
        own = _settings(self._document.unwrap()).upstreams
        fields = msgspec.to_builtins(new)
        if name not in own:
            if fields == {"url": OFFICIAL[name]}:
                return _SAME
            self._document.setdefault("upstreams", tomlkit.table())[name] = _inline(fields)
            return "added", "with its credential" if secret else _inline(fields).as_string()
        old = all_upstreams(own)[name]
        if fields.items() <= msgspec.to_builtins(old).items():
            return _SAME
        if not new.key or old.url != new.url or old.key or old.key_variable:
            return _YOURS
        if isinstance(own[name], str):
            self._document["upstreams"][name] = _inline({"url": own[name], "key": new.key})
        else:
            self._document["upstreams"][name]["key"] = new.key
        return "added", "its key"

    def _price(self, given: dict[str, Any]) -> tuple[Result, str]:
        added = _settings({"prices": [given]})
        rule, own = added.prices[0], _settings(self._document.unwrap())
        model, today = str(rule.model), date.today()
        card = added.catalogue().card(model, "", today)
        if rule in own.prices or card == own.catalogue().card(model, "", today):
            return _SAME
        if card == Catalogue().card(model, "", today) or any(r.model == model for r in own.prices):
            return _YOURS
        fields = {name: getattr(rule, name) for name in given}
        rules = self._document.setdefault("prices", tomlkit.aot())
        # Later rules win, so it goes before the user's own.
        rules.insert(0, fields if isinstance(rules, tomlkit.items.AoT) else _inline(fields))
        return "added", _inline(fields).as_string()


def _settings(values: dict[str, Any]) -> Settings:
    return msgspec.convert(values, Settings, strict=False)


def _inline(fields: dict[str, Any]) -> tomlkit.items.InlineTable:
    table = tomlkit.inline_table()
    table.update(fields)
    return table
