"""Which model calls are held, and what each then gets."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import takewhile

from agents_devtools_collector.conversation.messages import Content
from agents_devtools_collector.conversation.tool_failure import failure_in
from agents_devtools_collector.replay.breakpoints.call_pause import CallPause
from agents_devtools_collector.replay.breakpoints.debugger import Debugger
from agents_devtools_collector.replay.breakpoints.edits import Edit
from agents_devtools_collector.replay.breakpoints.holds import Connection
from agents_devtools_collector.replay.breakpoints.pause import PageGone, Reason
from agents_devtools_collector.replay.breakpoints.replies import Reply
from agents_devtools_collector.replay.breaks import ERROR
from agents_devtools_collector.replay.requests import Request, contents_in
from agents_devtools_collector.replay.verdict import RerunCall, Verdict, miss
from agents_devtools_protocol.hold import Hold, Order
from agents_devtools_protocol.values import Object, known
from agents_devtools_protocol.wire.history import history_name


class HeldCalls:
    def __init__(self, debugger: Debugger, answer_for: Callable[[str, Verdict], Object]) -> None:
        """`answer_for` gives what the relay would have told the client of a verdict."""
        self._debugger, self._answer_for = debugger, answer_for
        self._failed: set[int] = set()  # the calls that have paused for an error

    def hold(self, url: str, body: bytes, verdict: Verdict, holds_tools: bool) -> Hold | None:
        """`holds_tools` is false if the caller's hook would not see the reply's tools begin."""
        debugger, call = self._debugger, verdict.call
        if call is None:
            return None
        debugger.calls[call.number] = call
        reason, tool = self._reason(call, verdict)
        tools, recording = debugger.breaks.tools, debugger.rerun.recording
        unheld = tools & debugger.unseen_tools if holds_tools else tools
        if not reason and "replay_of" in verdict.marks and call.recorded and recording:
            tool = self._asked_for(unheld, recording.said_in(call.recorded))
            reason = "asks" if tool else None
        is_live = verdict.answer is None and not verdict.fault
        is_watched = unheld or debugger.breaks.stops_on_error or debugger.trail.kept_for(call)
        if not (reason or (is_live and is_watched and body)):
            return None
        about = {"reason": reason, "tool": tool}
        return debugger.holds.expect(partial(self._held, url, body, verdict, about, unheld))

    def _asked_for(self, unheld: set[str], said: Content | None) -> str | None:
        """The first of those tools that the reply asks for. This is its last chance to pause."""
        asked = (one.name for one in (said.calls if said else ()) if one.name in unheld)
        names = list(filter(self._debugger.breaks.has, asked))
        self._debugger.paused_tools.update(names)
        return next(iter(names), None)

    def _reason(self, call: RerunCall, verdict: Verdict) -> tuple[Reason | None, str | None]:
        """Why the call pauses, if it does, and the name of any tool that is the cause."""
        debugger, breaks = self._debugger, self._debugger.breaks
        if call.is_retry:
            return None, None
        is_step = debugger.trail.takes_step(call.follows, call)
        results = [one for one in _last_results(call.asked) if not debugger.has_paused_at(one[0])]
        if breaks.has(call.recorded) or breaks.has(call.place):
            return "named", None
        is_spoilt = "replay_miss" in verdict.marks or "fault" in verdict.marks
        if verdict.answer and (is_spoilt or call.recorded in breaks.failing) and breaks.has(ERROR):
            return "error", None
        for name, has_failed in results:
            if name and name in breaks.tools - debugger.seen_tools and breaks.has(name):
                debugger.unseen_tools.add(name)
                return "unseen", name
            if has_failed and breaks.has(ERROR):
                return "failed", name
        return "step" if is_step else None, None

    async def _held(
        self,
        url: str,
        body: bytes,
        verdict: Verdict,
        about: Object,
        unheld: set[str],
        conn: Connection,
    ) -> Order:
        debugger, call, reply = self._debugger, verdict.call, None
        assert call is not None
        about["isReplayed"] = verdict.answer is not None
        with closing(CallPause(call, url, body, conn, about)) as pause:
            if verdict.answer is None and conn.hello.can_edit:
                pause.edit = self._kept_edit(call, pause)
            try:
                reply, keeps = await self._choose(pause, verdict, unheld, conn)
                debugger.trail.keep(call, reply.edit if reply and keeps else None, reply)
            except PageGone:
                del debugger.rerun.account.paused[call.number]
                await pause.stop_trying()
                if text := debugger.page_gone(f"call {call.place}"):
                    verdict = miss(call.api, url, text)
                elif verdict.answer is None:
                    reply = pause.replies.get("own")
            finally:
                debugger.rerun.account.tries += pause.tries
        marks: Object = {"number": call.number} | known({"paused_ms": pause.paused_ms})
        if reply is None:
            verdict = verdict._replace(marks=verdict.marks | marks)
            return Order(answer=self._answer_for(url, verdict))
        debugger.rerun.diverge(call, verdict, is_sent=reply.id != "typed")
        given = {"own": None, "typed": "typed"}.get(reply.id, f"try {reply.id}")
        marks |= known({"given": given, "was_held": reply.answer and True})
        marks |= {} if verdict.answer else verdict.marks  # such as the fault that it recovers from
        answer = self._answer_for(url, Verdict(reply.answer, marks))
        return Order(answer=answer, fails_as=reply.send, is_own=reply.id == "own")

    async def _choose(
        self, pause: CallPause, verdict: Verdict, unheld: set[str], conn: Connection
    ) -> tuple[Reply | None, bool]:
        """The reply, or None for what the call would get anyway, and whether its edit stays."""
        debugger, call, keeps = self._debugger, verdict.call, True
        assert call is not None
        default, edit, sent = self._add_known(pause, call, verdict), pause.edit, None
        while True:
            if pause.about["reason"]:
                debugger.rerun.account.paused[call.number] = call.recorded
                command = await debugger.show(pause, conn, f"call {call.place}", call)
                del debugger.rerun.account.paused[call.number]
                await pause.stop_trying()
                if command is None:
                    return sent or (await pause.send(edit) if edit else None), keeps
                if command.give != "send":
                    reply = pause.replies[command.give]
                    reply.edit = pause.edit if reply.id == "typed" else reply.edit
                    return None if reply is default else reply, command.keep
                edit, keeps = pause.edit, command.keep
                if not (edit or (pause.original and (unheld or debugger.breaks.stops_on_error))):
                    # With no answer in it, the program sends its request itself, and streams.
                    return Reply("own") if verdict.answer else None, False
            sent = await pause.send(edit)
            # An SDK's retry of a failure that the user has let through does not pause again.
            is_news = pause.about["reason"] or call.number not in self._failed
            if sent.has_failed and is_news and debugger.breaks.has(ERROR):
                self._failed.add(call.number)
                pause.again({"reason": "error"})
            elif tool := self._asked_for(unheld, sent.said):
                pause.again({"reason": "asks", "tool": tool})
            else:
                return sent, keeps
            debugger.trail.takes_step(call.number)  # this pause is that step

    def _add_known(self, pause: CallPause, call: RerunCall, verdict: Verdict) -> Reply | None:
        """Gives the reply that the call would have got without a pause, if that is known."""
        if verdict.answer and ("replay_of" not in verdict.marks or "fault" in verdict.marks):
            return pause.add("refused", verdict.answer)  # a miss, or an injected fault
        playback = self._debugger.rerun.playback
        if not (playback and call.recorded and (answer := playback.recorded_answer(call.recorded))):
            return None
        reply = pause.add("recorded", answer, call.recorded.error or None)
        reply.fields["durationMs"] = call.recorded.seconds * 1000
        reply.fields["isOnlyShown"] = verdict.answer is None
        return reply

    def _kept_edit(self, call: RerunCall, pause: CallPause) -> Edit | None:
        kept = self._debugger.trail.kept_for(call)
        if not (kept and pause.original and call.asked):
            return None
        # A provider that holds the history has the edited messages already.
        is_held = call.asked.held.history
        history = history_name(call.api)
        edit, left = kept.edit.carried_to(pause.original, "" if is_held else history)
        if left := [one for one in left if not (is_held and one == history)]:
            self._debugger.say(
                f"Call {call.place} does not get your edit of {', '.join(left)}, which the "
                "program has changed since."
            )
        return edit


def _last_results(asked: Request | None) -> Iterator[tuple[str | None, bool]]:
    """For each result that a request ends with, the tool's name and whether it failed."""
    if asked is None:
        return
    names = {
        key: name
        for one in asked.messages()
        for key, name in zip(one.ids, one.tools, strict=False)
        if key
    }
    for item in takewhile(
        lambda one: all(m.role != "assistant" for m in one.messages), reversed(asked.history)
    ):
        for content in contents_in(asked.api, item.value):
            if content.role == "tool" and content.media_tokens is None:
                name = content.name or names.get(content.holder.get("tool_call_id", ""))
                yield name, failure_in(content.holder) is not None
