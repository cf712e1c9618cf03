"""List the kept sessions, and open one as a dataset. Only their owner may read them."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import msgspec
from aiohttp import web

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.hosts import host_of, is_loopback
from agents_devtools_collector.base.peers import is_own_user
from agents_devtools_collector.history.sessions import (
    Session,
    as_text,
    find,
    is_id,
    project_of,
    sessions,
    state_of_recording,
)
from agents_devtools_collector.pipeline.dataset import Dataset
from agents_devtools_collector.pipeline.file_dataset import FileDataset
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.reports.session_list import SessionList, last_names
from agents_devtools_collector.reports.sessions import size_of
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.web.state import STATE, HttpError, State, json_reply
from agents_devtools_collector.web.uploads import close_dataset, keep_open

_NOT_THE_OWNER = (
    "Earlier sessions are shown only to the user who started the collector, on its own machine. "
    "There, `agents-devtools history` lists them."
)
_OF_A_PROXY = ("Forwarded", "X-Forwarded-For")
_is_owner: WeakKeyDictionary[asyncio.BaseTransport, bool] = WeakKeyDictionary()


class _Asked(msgspec.Struct):
    search: Annotated[str, msgspec.Meta(max_length=1_000)] = ""
    skip: Annotated[int, msgspec.Meta(ge=0)] = 0
    limit: Annotated[int, msgspec.Meta(ge=1, le=200)] = 50
    ids: str | None = None  # parted by commas. Only these are listed, of whichever project
    reads: bool = False  # whether to work out the figures that are missing


class _SessionDataset(FileDataset):
    def __init__(self, state: State, session: Session) -> None:
        self.size = size_of(session)
        super().__init__(state.engine, 0, Inputs.from_paths((session.id,)), state.settings)
        self._shows = {
            name: getattr(session, name) for name in ("id", "kind", "command", "started_at")
        }

    def status(self) -> dict[str, Any]:
        return super().status() | {"shows": self._shows}


class _Lists:
    """Answers at once with what is known, and reads the stale sessions meanwhile."""

    def __init__(self, settings: Settings) -> None:
        self._list = SessionList(settings)
        self._reading: asyncio.Future[None] | None = None

    async def answer(self, request: web.Request) -> web.Response:
        await check_owner(request)
        try:
            asked = msgspec.convert(dict(request.query), _Asked, strict=False)
        except msgspec.ValidationError as error:
            raise HttpError(400, f"The query cannot be read: {error}") from None
        if self._reading and self._reading.done():
            reading, self._reading = self._reading, None
            reading.result()  # prices or rules may have become unreadable
        was_idle = self._reading is None  # or else what seems stale may just have been read
        written = request.app[STATE].main.status().get("sessions", ())
        page, stale = await asyncio.to_thread(self._page, asked, set(written))
        if stale and asked.reads and was_idle and self._reading is None:
            # A few at a time, so that another page or search soon gets its turn.
            work = partial(self._list.work_out, stale[:10])
            self._reading = asyncio.get_running_loop().run_in_executor(None, work)
        return json_reply(msgspec.json.encode(page))

    async def stop(self, app: web.Application) -> None:
        await asyncio.to_thread(self._list.stop)
        if self._reading:
            await asyncio.gather(self._reading, return_exceptions=True)

    def _page(self, asked: _Asked, written: set[str]) -> tuple[dict[str, Any], list[Session]]:
        project = project_of(Path.cwd())
        own = as_text(project)
        kept = [one for one in sessions(None) if one.project == own or one.id in written]
        names, unsearched, in_part = last_names(kept, project), [], 0
        hits: dict[str, dict[str, Any]] = {}
        if asked.ids is not None:
            kept = list(filter(None, map(find, asked.ids.split(","))))
        elif asked.search:
            unsearched = self._list.stale(kept, for_search=True)
            kept, hits, in_part = self._list.search(kept, asked.search)
        shown = kept[asked.skip : asked.skip + asked.limit]
        stale = {one.id: one for one in (*self._list.stale(shown), *unsearched)}
        rows = [
            {"name": names.get(one.id), "is_pending": one.id in stale}
            | self._list.row(one)
            | hits.get(one.id, {})
            for one in shown
        ]
        page = {"sessions": rows, "total": len(kept), "pending": len(stale)}
        return page | {"searched_in_part": in_part}, list(stale.values())


def add_routes(app: web.Application) -> None:
    lists = _Lists(app[STATE].settings)
    app.router.add_get("/api/sessions", lists.answer)
    app.on_cleanup.append(lists.stop)


async def dataset_of(request: web.Request, name: str | None, *, afresh: bool = False) -> Dataset:
    """The dataset of that id. A session's id opens it, and with `afresh` again if it has grown."""
    state = request.app[STATE]
    if not name or not is_id(name):
        return state.dataset(name)
    await check_owner(request)
    dataset = state.dropped_files.get(name)
    if isinstance(dataset, _SessionDataset) and not afresh:
        state.dropped_files[name] = state.dropped_files.pop(name)  # it is now the last to be closed
        return dataset
    if not (session := find(name)):
        await close_dataset(state, name)
        raise HttpError(404, f"The session {name} is no longer kept.")
    if (fate := state_of_recording(session)) != "kept":
        raise HttpError(404, f"The file of that session is {fate}: {session.path}")
    try:
        if not isinstance(dataset, _SessionDataset) or dataset.size != size_of(session):
            await keep_open(state, name, dataset := _SessionDataset(state, session))
    except (InputError, OSError) as error:
        raise HttpError(404, f"That session cannot be opened. {error}") from None
    return dataset


async def check_owner(request: web.Request) -> None:
    """The token is not enough, since agents on other machines have it too."""
    connection = request.transport
    if connection and connection not in _is_owner:
        peer, own = (connection.get_extra_info(end) for end in ("peername", "sockname"))
        is_near = bool(peer) and is_loopback(peer[0])
        _is_owner[connection] = is_near and await asyncio.to_thread(is_own_user, peer[:2], own[:2])
    # A tunnel's or proxy's connections come from this machine, and its callers do not.
    is_direct = is_loopback(host_of(f"//{request.headers.get('Host', '')}"))
    is_direct = is_direct and not any(name in request.headers for name in _OF_A_PROXY)
    if not (connection and _is_owner[connection] and is_direct):
        raise HttpError(403, _NOT_THE_OWNER)
