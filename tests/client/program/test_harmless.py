"""A program whose tools are watched prints what it prints without us."""

import os
import subprocess

import pytest

from tests.client.program.conftest import PYTHON

TOOLS = """
import dataclasses, inspect, pickle, cloudpickle

@dataclasses.dataclass(frozen=True)
class Frozen(Exception): pass

def plain(a, /, b=2, *rest, c, d=4, **more):
    "Its docstring."
    return a, b, rest, c, d, more, locals().keys() - {"a"} == {"b", "rest", "c", "d", "more"}

async def waits(n: int) -> int:
    await asyncio.sleep(0)
    return 1 // n

def frozen():
    try:
        int("x")
    except ValueError:
        raise Frozen from None

def fetches():
    urllib.request.urlopen("http://127.0.0.1:1/")

def starts():
    subprocess.run(["no-such-program"])

def counter():
    zebra, apple = 0, 10
    def count():
        nonlocal zebra
        zebra += 1
        return zebra, apple
    return count

class Base:
    def greet(self): return "base"

class Child(Base):
    def greet(self): return super().greet() + __class__.__name__

functions = plain, waits, frozen, fetches, starts, counter(), Child().greet
tools = {one.__name__: one for one in functions}
calls = {"plain": lambda: plain(1, c=3, a=0), "waits": lambda: asyncio.run(waits(0))}

def use(tools, requests):
    [(name, _)] = requests
    tool = tools[name]
    print(inspect.signature(tool), inspect.getsource(tool), inspect.getfullargspec(tool))
    print(inspect.iscoroutinefunction(tool), tool.__doc__, tool.__qualname__, vars(tool))
    print(name == "count" or pickle.dumps(tool))
    print(name in ("greet", "frozen") or hash(cloudpickle.dumps(tool)))
    print(results := carefully({name: calls.get(name, tool)}, requests))
    return results

codes = [one.__code__ for one in tools.values()]
loop([[[name, {}]] for name in tools], tools, use)
assert codes == [one.__code__ for one in tools.values()]
"""
WAYS = {
    "alone": (),
    "coverage": ("-m", "coverage", "run", "--branch"),
    "pdb": ("-m", "pdb", "-c", "continue", "-c", "quit"),
}


def printed_under(program, way, **env):
    """All that it prints, and then the lines and branches that it has covered."""
    script = program.write(TOOLS)
    options = {
        "cwd": program.folder,
        "env": os.environ | program.env | env | {"PYTHONHASHSEED": "0"},
        "text": True,
    }
    commands = [[*WAYS[way], script]]
    if way == "coverage":
        commands.append(["-m", "coverage", "report", "--show-missing", "--include", script])
    return [
        subprocess.check_output([PYTHON, *one], input="", stderr=subprocess.STDOUT, **options)
        for one in commands
    ]


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_results_tracebacks_signatures_source_and_pickles_are_the_same(program, way):
    alone = printed_under(program, way, AGENTS_DEVTOOLS="0")
    assert "ZeroDivisionError" in alone[0]
    assert printed_under(program, way) == alone
    statuses = ["ok", "error", "error", "error", "error", "ok", "ok"]
    assert program.tools("status, inferred") == [[one, False] for one in statuses]


def test_a_breakpoint_on_a_tool_stops_in_its_body(program):
    source = """
    import bdb
    class Debugger(bdb.Bdb):
        def user_line(self, frame):
            if frame.f_code.co_name == "look":
                print(frame.f_lineno - frame.f_code.co_firstlineno, frame.f_locals)
            self.set_continue()
    def look(word):
        return word
    debugger = Debugger()
    debugger.set_break(debugger.canonic(__file__), look.__code__.co_firstlineno, funcname="look")
    debugger.runcall(loop, [[["look", {"word": "a"}]]], {"look": look})
    """
    assert program.run(source) == program.run(source, AGENTS_DEVTOOLS="0")


def test_code_that_is_pickled_by_value_runs_without_us(program):
    out, _ = program.run("""
    import cloudpickle, types
    # Ray and joblib have copies of cloudpickle, which we leave as they are.
    cloudpickle.Pickler._dispatch_table[types.CodeType] = cloudpickle.cloudpickle._code_reduce
    def look(word): return word * 2
    def use(tools, requests):
        load = "import pickle, sys; look = pickle.load(sys.stdin.buffer)"
        load += "; print(look('a'), 'agents_devtools' in sys.modules)"
        subprocess.run([sys.executable, "-c", load], input=cloudpickle.dumps(look))
        return in_turn(tools, requests)
    loop([[["look", {"word": "b"}]]], {"look": look}, use)
    """)
    assert (out, program.tools("output")) == ("aa False\n", [["bb"]])


def test_finding_a_tool_keeps_no_value_and_runs_no_code_of_the_program(program):
    out, _ = program.run("""
    class Touchy:
        def __getattribute__(self, name): print("read", name)
        def __eq__(self, other): print("compared")
        def __del__(self): print("freed")
    def shares_its_variables(history):
        given = locals()
        said = ask(history)
        print(list(given))
        return said
    def main():
        value = Touchy()
        held = [value, {"look": value}]
        said = shares_its_variables(planning([["look", {}]]))
        del value, held
        print("after")
    main()
    """)
    assert out == "['history']\nfreed\nafter\n"


def test_a_tool_that_was_watched_can_be_changed_and_freed(program):
    out, _ = program.run("""
    import weakref
    def make():
        def look(key="made-up"): return "old"
        return look
    tools = {"look": make()}
    loop([[["look", {}]]], tools)
    tools["look"].__code__ = (lambda key: "new").__code__
    tools["look"].__defaults__ = ("made-up too",)
    loop([[["look", {}]]], tools)
    print(weakref.ref(tools.pop("look"))())
    """)
    assert (out, program.tools("output, inferred")) == ("None\n", [["old", False], ["new", False]])
    assert "made-up" not in program.everything_sent()


def test_a_task_whose_exception_nobody_takes_is_still_logged(program):
    _, err = program.run("""
    async def job(): json.loads(loop([], {}))
    async def main(): await asyncio.wait([asyncio.create_task(job())])
    asyncio.run(main())
    """)
    assert "Task exception was never retrieved" in err
    assert program.rows("status") == [["error"]]
