"""Background tasks: lists of questions that the agent works through, across restarts."""

from pathlib import Path
from typing import Literal
from uuid import uuid4

import msgspec

from agents_devtools_demo.agent import ShopAssistant
from agents_devtools_demo.database import transaction
from agents_devtools_demo.turn import NOBODY, AgentError, Audience, Conversation

Status = Literal["queued", "running", "completed", "failed", "cancelled", "archived"]

_COMES_AFTER: dict[Status, tuple[Status, ...]] = {
    "running": ("queued", "running"),
    "completed": ("running",),
    "failed": ("running",),
    "cancelled": ("queued", "running"),
    "archived": ("completed", "failed", "cancelled"),
}


class Task(msgspec.Struct):
    id: str
    title: str
    questions: list[str]
    answers: list[str]
    status: Status


class TaskQueue:
    """Any process may add, cancel or archive. One at a time may `work`."""

    def __init__(self, agent: ShopAssistant, folder: Path) -> None:
        self._agent = agent
        self._path = folder / "tasks.sqlite"
        with transaction(self._path) as database:
            database.execute("create table if not exists tasks (id primary key, status, task)")

    def add(self, title: str, questions: list[str]) -> str:
        task = Task(f"task-{uuid4().hex[:8]}", title, questions, [], "queued")
        with transaction(self._path) as database:
            row = [task.id, task.status, msgspec.json.encode(task)]
            database.execute("insert into tasks values (?, ?, ?)", row)
        self._report(task)
        return task.id

    def get(self, task_id: str) -> Task:
        with transaction(self._path) as database:
            row = database.execute("select task from tasks where id = ?", [task_id]).fetchone()
        return msgspec.json.decode(row["task"], type=Task)

    def move(self, task_id: str, status: Status, answer: str | None = None) -> bool:
        """False if the task's present status does not allow it. A cancel acts between questions."""
        with transaction(self._path) as database:
            database.execute("begin immediate")  # nobody else may write until we have
            task = self.get(task_id)
            if task.status not in _COMES_AFTER.get(status, ()):
                return False
            task.status = status
            task.answers += [] if answer is None else [answer]
            row = [status, msgspec.json.encode(task), task_id]
            database.execute("update tasks set status = ?, task = ? where id = ?", row)
        self._report(task)
        return True

    async def work(self, audience: Audience = NOBODY) -> None:
        """Run every task that is queued, or that an earlier process left running."""
        with transaction(self._path) as database:
            query = "select id from tasks where status in ('queued', 'running') order by rowid"
            waiting = [row["id"] for row in database.execute(query)]
        for task in map(self.get, waiting):
            try:
                if self.move(task.id, "running"):  # unless it was cancelled meanwhile
                    await self._run(task, audience)
            except AgentError:
                self.move(task.id, "failed")

    async def _run(self, task: Task, audience: Audience) -> None:
        """`task` is as it was found, before this process took it up."""
        observability = self._agent.observability
        conversation = Conversation("background", task.id)
        with observability.span(
            task.title, "task", task.title, conversation_id=conversation.id
        ) as span:
            if task.status == "running":
                with observability.recovery("An earlier process left this task running") as chain:
                    chain.attempt()
                    await self._answer_the_rest(task, conversation, audience)
            else:
                await self._answer_the_rest(task, conversation, audience)
            status = "ok" if self.move(task.id, "completed") else "cancelled"
            span.set(status=status, output="\n".join(self.get(task.id).answers))

    async def _answer_the_rest(
        self, task: Task, conversation: Conversation, audience: Audience
    ) -> None:
        for question in task.questions[len(task.answers) :]:
            if self._agent.memory.unfinished(conversation):
                turn = await self._agent.resume(conversation, audience)
            else:
                turn = await self._agent.ask(conversation, question, audience)
            if turn.answer is None:
                raise AgentError("A background task has nobody to ask for approval.")
            if not self.move(task.id, "running", turn.answer):
                return

    def _report(self, task: Task) -> None:
        progress = f"{len(task.answers)} of {len(task.questions)}"
        self._agent.set_state(task=task.title, status=task.status, progress=progress)
