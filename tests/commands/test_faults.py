"""Runs that go wrong, and drivers that are stopped, on real Ray."""

import os
import re
import shutil
import signal
import subprocess

import psutil
import pytest

from tests.project import finish, wait_for

pytestmark = pytest.mark.real_ray

HELD = """
    import random, subprocess

    def train(config, trial):
        note("start", config["x"])
        if config["x"] > 2 and flag("hold"):
            note("held", config["x"])
            while flag("hold"):
                time.sleep(0.1)
        return {"score": config["x"] + random.random()}
"""


def test_each_way_to_go_wrong_costs_only_its_own_run(project):
    project.trainer("""
        import ctypes, signal

        def train(config, trial):
            note(how := config["how"])
            if how == "raises":
                raise ValueError("a bad value")
            if how == "segfaults":
                ctypes.string_at(0)
            if how == "exits once" and not (trial.dir / "exited").exists():
                (trial.dir / "exited").touch()
                os.kill(os.getpid(), signal.SIGTERM)
                time.sleep(1)
            if how == "hangs in native code":
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
            if how.startswith("hangs"):
                time.sleep(999)
            trial.report(score=1, loss=float("nan") if how == "diverges" else 0)
    """)
    project.study("""
        grid: {how: [works, raises, diverges, segfaults, exits once, hangs, hangs in native code]}
        timeout: 2s
    """)
    output = project.run(code=1)
    rows = {row["how"]: row for row in project.table()}
    assert {how for how, row in rows.items() if row["status"] == "done"} == {"works", "exits once"}
    assert rows["diverges"]["status"] == "diverged"
    assert rows["raises"]["error"] == "ValueError: a bad value"
    assert all("timeout of 2 s" in row["error"] for how, row in rows.items() if "hangs" in how)
    tries = [how for (how,) in project.notes()]
    assert sorted(tries) == sorted([*rows, "segfaults", "exits once"])
    assert "ValueError: a bad value" in output and "4 of 7 runs failed" in output
    assert "Segmentation fault" in project.store.record(rows["segfaults"]["run_id"]).traceback
    traceback = project.store.record(rows["raises"]["run_id"]).traceback
    assert 'raise ValueError("a bad value")' in traceback and "worker.py" not in traceback


def test_a_broken_trainer_stops_the_study_and_shows_its_traceback(project):
    project.trainer("def train(config, trial): note(); config['absent']")
    project.study("grid: {x: {from: 1, to: 10}, y: {from: 1, to: 10}}")
    output = project.run(code=1)
    assert "config['absent']" in output and "--keep-going" in output
    assert len(project.notes()) < 20 + os.cpu_count()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_study_leaves_no_process_and_goes_on_to_the_same_numbers(project, number):
    project.trainer(HELD)
    project.study("grid: {x: [1, 2, 3, 4, 5, 6]}")
    hold, project.real_ray = project.flag("hold"), False
    driver = project.start("run", "study.yaml")
    wait_for(lambda: len(project.records()) == 2 and ["held", 3] in project.notes())
    assert "  x = 3, seed 0" in project.sweeper("status", "study.yaml")
    if number == signal.SIGKILL:
        assert "2 of 6 runs finished" in project.sweeper("report", "study.yaml")
    # A terminal sends Ctrl-C to the whole group; kill and schedulers may reach the driver alone.
    (os.killpg if number == signal.SIGINT else os.kill)(driver.pid, number)
    finish(driver, -9 if number == signal.SIGKILL else 130)
    wait_for(lambda: not project.processes(), seconds=60)
    if number != signal.SIGKILL:
        assert [row["status"] for row in project.table()] == ["done"] * 2 + ["pending"] * 4
    status = project.counts("status")
    assert (status["done"], status["todo"], status["running"]) == (2, 4, {})

    hold.unlink()
    project.notes(clear=True)
    project.run()
    assert sorted(x for _, x in project.notes()) == [3, 4, 5, 6]
    first_draw_of_seed_0 = 0.8444218515250481
    scores = [float(row["score"]) for row in project.table()]
    assert scores == [x + first_draw_of_seed_0 for x in range(1, 7)]


def test_two_drivers_share_the_work_and_an_edit_meanwhile_changes_nothing(project):
    project.trainer(HELD)
    project.study(f"grid: {{x: {{from: 3, to: {(last := 2 * os.cpu_count() + 8)}}}}}")
    hold = project.flag("hold")
    drivers = [project.start("run", "study.yaml") for _ in range(2)]
    wait_for(lambda: all(any("ray::" in c.name() for c in children(d)) for d in drivers))
    wait_for(lambda: len(list(project.store.root.glob(".scratch/*/"))) == 2 and project.notes())
    project.trainer("def train(config, trial): return {'score': -1}")
    hold.unlink()
    for driver in drivers:
        finish(driver, 0)
    assert sorted(x for what, x in project.notes() if what == "start") == [*range(3, last + 1)]
    assert [int(float(row["score"])) for row in project.table()] == [*range(3, last + 1)]


def children(driver):
    return psutil.Process(driver.pid).children(recursive=True)


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_ray_listens_and_connects_on_loopback_only_and_keeps_its_folder_private(project):
    project.trainer("""
        import psutil

        def train(config, trial):
            family = {p.pid for p in psutil.process_iter(["environ"]) if
                      (p.info["environ"] or {}).get("PROJECT") == os.environ["PROJECT"]}
            sockets = psutil.net_connections()
            note(*{s.laddr.ip for s in sockets if s.status == "LISTEN" and s.pid in family})
            words = (word for pid in family for word in cmdline(pid))
            folders = {Path(w[11:]).parent for w in words if w.startswith("--temp_dir=")}
            note(*{folder.stat().st_mode & 0o777 for folder in folders})
            return {"score": 1}

        def cmdline(pid):
            try:
                return psutil.Process(pid).cmdline()
            except psutil.NoSuchProcess:
                return []
    """)
    project.study("")
    trace = project.folder / "trace"
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto", "-o", trace]
    project.sweeper("run", "study.yaml", before=strace)
    loopback = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    listening, modes = project.notes()
    assert modes == [0o700]
    assert listening and set(listening) <= loopback
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', trace.read_text()))
    assert addresses and addresses <= loopback


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_disk_gives_a_clear_message_and_keeps_what_finished(project):
    project.trainer("""
        def train(config, trial):
            note(config["x"])
            if config["x"] == 4 and flag("fill"):
                with open(trial.dir / "filler", "wb", buffering=0) as filler:
                    while True:
                        filler.write(bytes(4096))
            return {"score": config["x"]}
    """)
    project.study(
        f"grid: {{x: [1, 2, 3, 4, 5]}}\nresources: {{cpus: {len(os.sched_getaffinity(0))}}}"
    )
    fill, disk = project.flag("fill"), project.store.root
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk], check=True)
    try:
        output = project.run(code=1)
        assert "No space left on device" in output and "Traceback" not in output
        fill.unlink()
        next(disk.glob("runs/*/files/filler")).unlink()
        project.notes(clear=True)
        project.real_ray = False
        project.run()
        assert sorted(project.notes()) == [[4], [5]]
    finally:
        subprocess.run(["umount", "-l", disk], check=True)
