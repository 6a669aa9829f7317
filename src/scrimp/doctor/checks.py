"""Runs every check."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from scrimp.agent.installed import hook_status
from scrimp.config.settings import Settings, load_settings
from scrimp.core.errors import ScrimpError
from scrimp.doctor import connections, history
from scrimp.doctor.faults import survived
from scrimp.doctor.findings import Finding, failure
from scrimp.ledger.calendar import find_zone
from scrimp.logs.agents import select_agents
from scrimp.shrink.redaction import Redactor
from scrimp.system.folders import config_file


def examine() -> list[Finding]:
    """With broken settings, the other checks use the defaults and leave the ledger as it is."""
    settings, config = _config()
    ledger = _run("ledger", history.ledger)
    sound = all(finding.status != "problem" for finding in (config, *ledger))
    findings = [
        replace(config, check="config"),
        *ledger,
        *_run("logs", lambda: history.logs(settings, sound)),
        *(_run("prices", lambda: history.prices(settings)) if sound else ()),
        *_run("hooks", _hooks),
        *_run("proxy", lambda: connections.proxies(settings)),
        *_run("upstreams", lambda: connections.upstreams(settings)),
        *_run("faults", survived),
    ]
    clean = Redactor(settings.redact).text  # People paste this into bug reports.
    return [replace(f, message=clean(f.message), remedy=clean(f.remedy)) for f in findings]


def _run(name: str, check: Callable[[], Iterator[Finding]]) -> list[Finding]:
    findings = []
    try:
        for finding in check():
            findings.append(finding)
    except (ScrimpError, OSError) as error:
        findings.append(failure(error, "Correct that, and run `scrimp doctor` again."))
    except Exception as error:
        problem = f"The check failed: {type(error).__name__}: {error}"
        findings.append(Finding("problem", problem, "Report this as a bug in scrimp."))
    return [replace(finding, check=name) for finding in findings]


def _config() -> tuple[Settings, Finding]:
    path = config_file()
    try:
        settings = load_settings()
        find_zone(settings.timezone)
        select_agents(settings.sources)
        select_agents(list(settings.log_folders))
        settings.catalogue()
    except ScrimpError as error:
        return Settings(), failure(error, "Correct it, or move the file away to use the defaults.")
    if not path.exists():
        return settings, Finding("ok", f"The defaults apply, since there is no {path}.")
    keys = (not isinstance(each, str) and each.key for each in settings.upstreams.values())
    if (settings.token or settings.team_url or any(keys)) and (exposed := history.exposure(path)):
        return settings, exposed
    return settings, Finding("ok", str(path))


def _hooks() -> Iterator[Finding]:
    found = [status for status in hook_status() if status.installed or status.problem]
    for status in found:
        if status.problem:
            finding = failure(status.problem, f"Correct {status.path}.")
            yield replace(finding, message=f"{status.agent}: {finding.message}")
        else:
            yield Finding("ok", f"{status.agent} ({status.scope}): {status.path}")
    if not found:
        yield Finding("ok", "None installed. `scrimp hooks install --agent NAME` adds them.")
