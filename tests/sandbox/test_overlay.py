"""A traced run sees what a fresh copy of the project would show it, whatever it does to files."""

import os
import shutil
import subprocess
import sys
import threading

import pytest

from sweeper.execution.machine import this_machine
from tests.project import tree_of, wait_for
from tests.without_ray import work_through

RANDOM_CALLS = """
import os, random, shutil, stat, subprocess, sys

draw = random.Random(int(sys.argv[1]))
NAMES = "a b d d/a d/e d/e/a l ld ld/a new new/a ../up ../up/a".split()
LINES = ["rm -r {0}", "find {0} -type f", "cp -r {0} ../copy", "mv {0} {1}"]

def write(path, mode):
    with open(path, mode) as file:
        file.write(str(draw.random()))

def walk(path):
    return sorted((at, sorted(folders), sorted(files)) for at, folders, files in os.walk(path))

def shell(line):
    ended = subprocess.run(line, shell=True, capture_output=True, text=True)
    return ended.returncode, sorted(ended.stdout.splitlines())

CALLS = [
    lambda p, q: open(p).read(),
    lambda p, q: write(p, draw.choice(["w", "a", "x", "r+"])),
    lambda p, q: write(p, "w"),
    lambda p, q: stat.filemode(os.lstat(p).st_mode),
    lambda p, q: (os.path.exists(p), os.path.isdir(p), os.path.isfile(p) and os.path.getsize(p)),
    lambda p, q: sorted((e.name, e.is_dir(), e.is_symlink()) for e in os.scandir(p)),
    lambda p, q: os.mkdir(p),
    lambda p, q: os.makedirs(p, exist_ok=True),
    lambda p, q: os.rmdir(p),
    lambda p, q: os.unlink(p),
    lambda p, q: shutil.rmtree(p),
    lambda p, q: os.rename(p, q),
    lambda p, q: os.symlink(draw.choice("abd"), p),
    lambda p, q: os.path.islink(p) or os.link(p, q),
    lambda p, q: os.readlink(p),
    lambda p, q: os.truncate(p, 3),
    lambda p, q: os.chmod(p, 0o750),
    lambda p, q: shutil.copy2(p, q),
    lambda p, q: shell(f"cd {p} && ls && cat a && echo x > b"),
    lambda p, q: shell(draw.choice(LINES).format(p, q)),
]
os.chdir("tree/in")
for _ in range(40):
    call, p, q = draw.randrange(len(CALLS)), draw.choice(NAMES), draw.choice(NAMES)
    try:
        print(call, p, q, CALLS[call](p, q))
    except OSError as error:
        print(call, p, q, error.errno)
print(walk(".."))
print('{"score": 1}')
"""
SEEDS = int(os.environ.get("OVERLAY_SEEDS", 25))


def test_random_calls_do_what_they_do_in_a_copy_and_change_no_original(project, tmp_path):
    for name in ("in/a", "in/b", "in/d/a", "in/d/e/a", "up/a"):
        project.write(f"tree/{name}", name)
    (project.folder / "tree/in/l").symlink_to("a")
    (project.folder / "tree/in/ld").symlink_to("d")
    project.write("calls.py", RANDOM_CALLS)
    head = "metric: {name: score, mode: max}\nuntracked: [tree/in, tree/up]\n"
    project.study(f"command: [python, calls.py, '{{seed}}']\nseeds: {SEEDS}", head)
    pristine = shutil.copytree(project.folder, tmp_path / "pristine", symlinks=True)

    plan = work_through(project)
    assert tree_of(project.folder / "tree") == tree_of(pristine / "tree")
    for seed, run_id in plan.cells[0].runs.items():
        copy = shutil.copytree(pristine, tmp_path / f"copy{seed}", symlinks=True)
        command = [sys.executable, "calls.py", str(seed)]
        by_hand = subprocess.check_output(command, cwd=copy, text=True).splitlines()
        assert project.store.log_file(run_id).read_text().splitlines()[2:-1] == by_hand


@pytest.mark.parametrize("isolation", ["trace", "copy"])
def test_a_run_changes_only_its_own_copy_of_what_is_declared(project, isolation):
    project.trainer("""
        def train(config, trial):
            sizes = []
            for name in ("logs/all.txt", "last.ckpt", "../data/rows.txt"):
                with open(name, "a") as file:
                    file.write("+")
                sizes.append(len(Path(name).read_text()))
            return {"score": sum(sizes)}
    """)
    project.study(
        f"untracked: [logs]\ninputs: [last.ckpt, ../data]\nseeds: 2\nisolation: {isolation}"
    )
    contents = {"logs/all.txt": "1", "last.ckpt": "1" * 6_000_000, "../data/rows.txt": "1"}
    paths = [project.write(*each) for each in contents.items()]
    plan = work_through(project)
    assert [r.metrics["score"] for r in project.store.records_of(plan).values()] == [6_000_005] * 2
    assert [path.stat().st_size for path in paths] == [1, 6_000_000, 1]
    assert (project.store.files(plan.run_ids[0]) / "last.ckpt").stat().st_size == 6_000_001


@pytest.mark.parametrize("key", ["inputs", "untracked"])
def test_an_untraced_run_changes_only_its_own_copy_of_a_large_declared_folder(project, key):
    project.trainer("""
        def train(config, trial):
            found = len(os.listdir("data/rows")) + int(Path("data/rows/0").read_text())
            Path("data/common/inodes").open("a").write(f"{os.stat('data/rows/3').st_ino} ")
            os.system("echo 50 > data/rows/0; rm data/rows/1")
            os.renames("data/rows/2", "data/new/2")
            return {"score": found}
    """)
    shared = "shared: [data/common]" if key == "untracked" else ""
    project.study(f"{key}: [data]\n{shared}\nseeds: 3\nisolation: copy")
    for number in range(1200):
        project.write(f"data/rows/{number}", "1")
    inodes, before = project.write("data/common/inodes", ""), tree_of(project.folder / "data/rows")
    project.run("--set", f"resources.cpus={this_machine().cpus}")
    assert project.scores() == [1201] * 3
    assert tree_of(project.folder / "data/rows") == before
    assert sorted(os.listdir(project.folder / "data")) == ["common", "rows"]  # noqa: PTH208
    kept = [tree_of(project.store.files(row["run_id"]) / "data") for row in project.table()]
    written = [own.pop("common/inodes", None) for own in kept]
    assert kept == [{"rows/0": b"50\n", "new/2": b"1"}] * 3
    one_copy = inodes.read_bytes().split() if shared else written
    assert len(one_copy) == 3 and len(set(one_copy)) == 1


def test_what_is_too_large_to_copy_is_used_in_place_only_if_it_is_shared(project):
    project.write("run.sh", """echo "{\\"score\\": $(ls data | wc -l)}" """)
    head = "metric: {name: score, mode: max}\n"
    project.study("command: [sh, run.sh]\nuntracked: [data]\nisolation: copy", head)
    os.truncate(project.write("data/sparse", ""), 20 * 2**30)
    assert "list it under shared as well" in " ".join(project.run(code=1).split())
    records = project.store.records_of(work_through(project, "shared=[data]")).values()
    assert [record.metrics["score"] for record in records] == [1]


@pytest.mark.parametrize("isolation", ["trace", "copy"])
def test_a_large_file_is_neither_overwritten_nor_copied_for_each_run(project, isolation):
    project.trainer("""
        import sqlite3

        def train(config, trial):
            with sqlite3.connect("big.db") as database:
                (size,) = database.execute("select length(x) from t").fetchone()
            note(os.stat("big.db").st_ino, os.stat("big.bin").st_ino)
            if config["overwrite"]:
                os.system("echo new > big.bin")
            return {"score": size}
    """)
    project.study(f"config: {{overwrite: false}}\nseeds: 3\nisolation: {isolation}")
    make = "create table t as select zeroblob(6000000) as x"
    subprocess.run([sys.executable, "-m", "sqlite3", project.folder / "big.db", make], check=True)
    (project.folder / "big.bin").write_bytes(bytes(6_000_000))
    plan = work_through(project)
    assert [r.metrics["score"] for r in project.store.records_of(plan).values()] == [6e6] * 3
    assert len({tuple(inodes) for inodes in project.notes(clear=True)}) == 1
    assert not any(map(os.path.exists, map(project.store.files, plan.run_ids)))
    work_through(project, "config.overwrite=true")
    assert (project.folder / "big.bin").stat().st_size == 6_000_000


def test_a_file_that_is_edited_between_its_lookup_and_its_read_is_read_as_it_was(project):
    project.write("gain.txt", "1")
    project.trainer("""
        def train(config, trial):
            with open("gain.txt") as file:
                note("opened")
                while not flag("edited"):
                    time.sleep(0.01)
                return {"score": float(file.read())}
    """)
    project.study("")

    def edit():
        wait_for(project.notes)
        project.write("gain.txt", "2")
        project.flag("edited")

    threading.Thread(target=edit).start()
    (record,) = project.store.records_of(work_through(project)).values()
    assert record.metrics["score"] == 1
