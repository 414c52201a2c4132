"""Request ids that outlive a script, so that running it again finishes what it began.

The sidecar pays once per request id. When a call is left unfinished, two files in `.purser/` keep
ids for the next run: one for that call, and one for the calls that the script had completed.
"""

import hashlib
import json
import sys
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from .errors import note

KEPT_SECONDS = 7 * 24 * 60 * 60


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _command_line() -> list[str]:
    script, *args = sys.argv or [""]
    return [str(Path(script).resolve()), *args] if Path(script).is_file() else sys.orig_argv[1:]


# Taken now, before the script can change its folder.
_RUN_FILE = f"run-{fingerprint(_command_line())}.json"


class Journal:
    """One process's calls in one workspace. A call is named by its fingerprint."""

    def __init__(self, workspace: Path | None) -> None:
        self._folder = workspace / ".purser" if workspace else None
        self._lock = threading.Lock()
        self._unfinished: dict[str, str] = {}
        self._completed: list[list[str]] = []
        self._from_last_run: list[list[str]] = self._read(_RUN_FILE) or []
        self._replaying: set[str] = set()

    def request_id(self, call: str) -> str:
        """The id that an earlier attempt at `call` had, or else a new one."""
        with self._lock:
            for step in self._from_last_run:
                if step[0] == call:
                    self._from_last_run.remove(step)
                    self._completed.append(step)
                    self._replaying.add(step[1])
                    note(f"request {step[1]} was made by this script's last run; not repeating it")
                    return step[1]
            kept = self._unfinished.get(call) or self._read(f"call-{call}.json")
            if isinstance(kept, str):
                note(f"resuming request {kept}, which was left unfinished")
                return kept
            return str(uuid.uuid4())

    def unfinished(self, call: str, request_id: str) -> None:
        with self._lock:
            if not self._put_back(call, request_id):
                self._unfinished[call] = request_id
                self._write(f"call-{call}.json", request_id)
            self._keep_run()

    def refused(self, call: str, request_id: str) -> None:
        """The files stay: a run that went no further must not make the next one start over."""
        with self._lock:
            if not self._put_back(call, request_id):
                self._unfinished.pop(call, None)

    def completed(self, call: str, request_id: str) -> None:
        with self._lock:
            if request_id in self._replaying:
                self._replaying.remove(request_id)
                return
            self._completed.append([call, request_id])
            if self._unfinished.get(call) == request_id:
                del self._unfinished[call]
            if self._read(f"call-{call}.json") == request_id:
                self._remove(f"call-{call}.json")
            if self._unfinished:
                self._keep_run()
            else:
                self._remove(_RUN_FILE)

    def _put_back(self, call: str, request_id: str) -> bool:
        """A step of the last run that could not be replayed keeps its id for the next attempt."""
        if request_id not in self._replaying:
            return False
        self._replaying.remove(request_id)
        self._completed.remove([call, request_id])
        self._from_last_run.insert(0, [call, request_id])
        return True

    def _keep_run(self) -> None:
        if steps := self._completed + self._from_last_run:
            self._write(_RUN_FILE, steps)

    def _read(self, name: str) -> Any:
        if self._folder:
            path = self._folder / name
            with suppress(OSError, ValueError):
                if time.time() - path.stat().st_mtime < KEPT_SECONDS:
                    return json.loads(path.read_bytes())
        return None

    def _write(self, name: str, value: object) -> None:
        if not self._folder:
            note("with no workspace, another run resumes this call only if given its request_id")
            return
        draft = self._folder / f"{uuid.uuid4()}.tmp"
        try:
            self._folder.mkdir(exist_ok=True)
            draft.write_text(json.dumps(value), encoding="utf-8")
            draft.replace(self._folder / name)
        except OSError as error:
            note(f"another run will start over, because {value} could not be kept: {error}")

    def _remove(self, name: str) -> None:
        if self._folder:
            try:
                (self._folder / name).unlink()
            except (FileNotFoundError, NotADirectoryError):
                pass
            except OSError as error:
                note(f"an identical call will not be sent until this file is deleted: {error}")


_journals: dict[Path | None, Journal] = {}


def journal_of(workspace: Path | None) -> Journal:
    """The one journal that all of this process's clients in `workspace` share."""
    return _journals.setdefault(workspace, Journal(workspace))
