"""sweeper loses no file of the user's, leaks no secret, and holds no more than it must."""

import json
import os
import sys

import pytest

from sweeper.store import claims
from sweeper.study.secrets import Secrets
from tests.project import tree_of
from tests.without_ray import work_through

METRIC = "metric: {name: score, mode: max}\n"
SAVING = """
    def train(config, trial):
        (trial.dir / "model").write_text("weights")
        return {"score": config["x"]}
"""
USERS_FILES = [
    *("runs/baseline/checkpoint_best.pt", "runs/baseline/files/x", "stages/x.pt"),
    *("study/summary.csv", "study/previous/notes.txt", "study/tensorboard/mine", "study/optuna.db"),
    "old/previous/study.yaml",
]


def test_only_what_sweeper_made_is_replaced_and_clean_keeps_what_the_file_plans(project):
    project.trainer(SAVING)
    project.study("grid: {x: [1, 2, 3]}")
    users = [project.write(f"results/{name}", "mine") for name in USERS_FILES]
    work_through(project, "grid.x=[1, 2, 3, 4]")
    assert "summary.csv is yours, so it stays" in project.sweeper("report", "study.yaml")
    users.append(project.write("results/study/table.tex", "mine"))
    project.run("--set", "grid.x=[1]")
    for viewer in ("optuna", "tensorboard"):
        project.sweeper("export", "study.yaml", "--to", viewer)
    project.sweeper("clean", "--yes")
    assert [path.read_text() for path in users] == ["mine"] * len(users)
    assert len(project.table("summary.sweeper")) == 1
    kept = [
        r.config["x"]
        for r in project.records()
        if (project.store.files(r.run_id) / "model").exists()
    ]
    assert sorted(kept) == [1, 2, 3]


SECRETS = [
    "hf_0aBcDeFg1",
    "k3y-in-option",
    "pa55:w0rd",
    "from-the-shell-9",
    "73195",
    "in-a-config-7",
]


@pytest.mark.real_ray
def test_secrets_reach_the_run_and_nothing_else(project):
    project.write(
        "train.py",
        """
        import json, os, sys
        given = [*sys.argv[1:], os.environ["WANDB_API_KEY"]]
        open(os.environ["NOTES"], "a").write(json.dumps(given) + "\\n")
        open("hparams.yaml", "w").write(repr(given))
        print(given, '{"score": 1}')
        assert sys.argv[-1] == "1", given
        """,
    )
    url = f"postgres://me:{SECRETS[2]}@db/x"
    project.study(
        f"""
        command: [python, train.py, '{{hf_token}}', --api-key, {SECRETS[1]}, '{{url}}',
                  '{{service.code}}', '--password={{word}}', '{{pad_token}}', '{{x}}']
        config: {{url: '{url}', service.code: {SECRETS[4]}, word: {SECRETS[5]}, pad_token: '<pad>'}}
        secrets: [service.code]
        grid: {{x: [1, 2]}}
        """,
        METRIC,
    )
    project.environment |= {"WANDB_API_KEY": SECRETS[3]}
    token = ("--set", f"config.hf_token={SECRETS[0]}")
    printed = project.run(*token, code=1)
    wanted = [
        SECRETS[0],
        "--api-key",
        SECRETS[1],
        url,
        SECRETS[4],
        f"--password={SECRETS[5]}",
        "<pad>",
    ]
    assert [note[:-2] for note in project.notes()] == [wanted] * 2
    done, failed = (row["run_id"] for row in project.table())
    for command in (("plan", "study.yaml", *token), ("status", "study.yaml"), ("show", failed)):
        printed += project.sweeper(*command)
    printed += project.sweeper(
        "plan", "study.yaml", *token, "--set", f"confg.hf_token={SECRETS[0]}", code=2
    )
    assert "<secret:hf_token>" in project.sweeper("replay", done, code=2)
    printed += project.sweeper("replay", done, *token)
    stored = b"".join(tree_of(project.store.root).values())
    assert [secret for secret in SECRETS if secret in printed or secret.encode() in stored] == []
    assert b"<pad>" in stored and b"postgres://me:<secret:password>@db/x" in stored

    project.environment["WANDB_API_KEY"] = "another-key-1"
    assert project.reasons("config.hf_token=hf_another") == {"failed before": 1}


def test_a_secret_that_is_a_typed_configs_default_is_not_stored(project, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", SECRETS[0])
    project.trainer(f"""
        import dataclasses

        @dataclasses.dataclass
        class Config:
            hf_token: str = os.environ["HF_TOKEN"]
            password: str = {SECRETS[5]!r}

        def train(config: Config, trial):
            note(config.hf_token, config.password)
            print(config)
            return {{"score": 1}}
    """)
    project.study("")
    work_through(project)
    assert project.notes() == [[SECRETS[0], SECRETS[5]]]
    stored = b"".join(tree_of(project.store.root).values())
    assert [secret for secret in SECRETS if secret.encode() in stored] == []


@pytest.mark.parametrize(
    ("key", "value", "is_secret"),
    [
        *(
            (key, "abc12345", True)
            for key in ("token", "db.password", "apiKey", "HF_TOKEN", "client_secret")
        ),
        ("aws_secret_access_key", "abc", True),
        ("note", "hf_" + "aB1" * 10, True),
        ("shell", "curl --token abc12345 host", True),
        *((key, "<|endoftext|>", False) for key in ("pad_token", "eos_token", "token")),
        ("pool_token", "cls", False),
        ("max_tokens", 512, False),
        ("sort_key", "length", False),
        ("use_auth_token", True, False),
        ("credentials", "/etc/key.json", False),
        ("url", "http://host:8080/a@b", False),
    ],
)
def test_what_counts_as_a_secret(key, value, is_secret):
    secrets = Secrets()
    concealed = secrets.conceal(value, key)
    assert (concealed != value) == is_secret and secrets.reveal(concealed) == value


def test_stored_text_is_capped_and_the_driver_holds_no_curve(project):
    project.trainer("""
        def train(config, trial):
            for step in range(20_000):
                trial.report(score=step)
            if trial.seed:
                print("x" * 30_000_000, "\\n" + "a line\\n" * 2_000_000 + "the end")
                raise ValueError("y" * 5_000_000)
    """)
    project.study("seeds: 2")
    assert len(project.run(code=1)) < 20_000
    sizes = {path.name: path.stat().st_size for path in project.store.root.glob("**/*.*")}
    assert sizes["report.html"] < 1_000_000 and max(sizes.values()) < 9_000_000
    done, failed = sorted(project.records(), key=lambda record: record.seed)
    assert project.store.log_tail(failed.run_id, 1) == "the end"
    assert done.held_curve == [{"score": 19_999}] and len(done.curve) == 20_000


PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""
"""A child starts with its parent's peak, so pytest's would hide that of a command."""


def test_the_memory_of_a_report_is_flat_in_the_number_of_long_curves(project):
    project.trainer("""
        def train(config, trial):
            for step in range(50_000):
                trial.report(step=step, score=step % 7)
    """)
    project.study("")

    def megabytes(seeds):
        work_through(project, f"seeds={seeds}")
        output = project.sweeper("report", "study.yaml", before=[sys.executable, "-c", PEAK_MEMORY])
        return float(output.split()[-1])

    # Each curve takes 12 MB while it is held.
    few, many = megabytes(3), megabytes(12)
    assert many < few + 30


@pytest.mark.real_ray
def test_without_flock_a_claim_from_a_host_that_died_runs_out(project):
    """The hook takes flock away, as some network file systems do."""
    project.write(
        "../hook/sitecustomize.py",
        """
        import errno, fcntl, sys
        def flock(*_): raise OSError(errno.ENOSYS, "Function not implemented")
        if "sweeper" in sys.orig_argv[1]:
            fcntl.flock = flock
            import sweeper.store.claims
            sweeper.store.claims.LEASE_SECONDS = 2
        """,
    )
    project.environment["PYTHONPATH"] = str(project.folder.parent / "hook")
    project.trainer()
    project.study("config: {x: 3}")
    (folder := project.store.key_folder(project.keys()[0])).mkdir(parents=True)
    with claims.SoftFileLease(folder / "own", lease_duration=2):
        claim = (folder / "own").read_text()
    (folder / ".lease").write_text(claim.replace(os.uname().nodename, "elsewhere"))
    project.run()
    assert project.scores() == [9] and not (folder / ".lease").exists()


@pytest.mark.real_ray
def test_an_ascii_locale_an_unknown_metric_and_tabs_get_a_result_or_a_message(project):
    project.trainer()
    project.study("variants: {λ: {x: 1}, μ: {x: 2}}\nseeds: 2")
    project.environment |= {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    project.run()
    assert [row["variant"] for row in project.table("summary")] == ["λ", "μ"]
    output = project.sweeper("report", "study.yaml", "--set", "metric.name=scor", code=2)
    assert "no run reported scor; the runs have score, seconds" in output
    project.study("grid:\n  x:\n\t- 1")
    assert "tab" in project.sweeper("plan", "study.yaml", code=2)


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting needs root")
def test_a_read_only_results_folder_gets_a_message(project):
    project.trainer()
    project.study("config: {x: 1}")
    work_through(project)
    read_only = ["unshare", "-m", "sh", "-c", 'mount -o bind,ro results results && "$@"', "sh"]
    output = project.sweeper("report", "study.yaml", code=2, before=read_only)
    assert "Read-only file system" in output and "Traceback" not in output
    assert json.loads(project.sweeper("status", "study.yaml", "--json", before=read_only))["done"]
