"""A real Ray cluster whose nodes share no files."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from sweeper.dependencies.snapshot import LARGEST_FILE
from tests.execution.ray.hosts import HEAD, Cluster
from tests.project import finish, wait_for

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("ip"), reason="namespaces need root and iproute2"
)

TRAINER = """
    import torch
    from parts.offset import OFFSET

    def train(config, trial):
        rows = torch.tensor([[float(n)] for n in Path(config["data"]).read_text().split()])
        model = torch.nn.Linear(1, 1)
        optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=config["momentum"])
        for step in trial.steps(6, model, optimizer):
            print("step", step, "on", os.environ.get("NODE"))
            while step == 3 and "NODE" in os.environ and not Path("/dev/shm/go").exists():
                Path("/dev/shm/waiting").touch()
                time.sleep(0.1)
            time.sleep(0.02)
            loss = (model(rows + torch.randn(3, 1)) - OFFSET).square().mean()
            optimizer.zero_grad(); loss.backward(); optimizer.step()
            trial.report(score=-loss.item())
        (trial.dir / "node").write_text(os.environ.get("NODE", ""))
"""
ABLATION = """
    config: {data: data/rows.txt, momentum: 0.9}
    variants: {full: {}, no momentum: {momentum: 0}}
    seeds: 4
"""


@pytest.fixture
def cluster(project):
    project.environment |= {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret"}
    project.environment |= {"AWS_EC2_METADATA_DISABLED": "true"}
    made = Cluster(project)
    yield made
    made.shut_down()


def s3_bucket(cluster):
    """On SeaweedFS, a real S3 server, run on the head."""
    head, folder = cluster.head, cluster.project.folder.parent / "s3"
    folder.mkdir()
    options = [f"-dir={folder}", f"-ip={HEAD}", "-master.volumeSizeLimitMB=16", "-volume.max=20"]
    head.start("weed", "server", "-s3", "-master.telemetry=false", *options)
    wait_for(lambda: head.listens_on(8333))
    query = f"endpoint_override={HEAD}:8333&scheme=http&region=us-east-1"
    create = (
        "from pyarrow import fs; "
        f"fs.FileSystem.from_uri('s3://bucket?{query}&allow_bucket_creation=true')[0]"
        ".create_dir('bucket/sweeps')"
    )
    head.run(sys.executable, "-c", create)
    return f"s3://bucket/sweeps?{query}"


@pytest.mark.skipif(not shutil.which("weed"), reason="needs SeaweedFS")
def test_an_ablation_survives_a_lost_node_uses_a_new_one_and_equals_one_machines(project, cluster):
    project.trainer(TRAINER)
    project.write("parts/offset.py", "OFFSET = 2")
    project.write("data/rows.txt", "1 2 3" + " " * LARGEST_FILE)  # so not in the snapshot
    project.study(ABLATION)
    project.run("--results", "alone")
    storage = json.dumps({"every": 0.01, "storage": s3_bucket(cluster)})

    def wait_for_a_run_on(node):
        waiting = Path(f"/proc/{node.pid}/root/dev/shm/waiting")
        wait_for(lambda: driver.poll() is not None or waiting.exists())

    doomed, steady = cluster.add_worker("doomed"), cluster.add_worker("steady")
    driver = cluster.sweeper("run", "study.yaml", "--set", f"checkpoints={storage}")
    wait_for_a_run_on(doomed)
    doomed.kill()
    wait_for_a_run_on(late := cluster.add_worker("late"))
    for node in (steady, late):
        Path(f"/proc/{node.pid}/root/dev/shm/go").touch()
    assert "lost its process or its worker" in finish(driver, 0)

    for table in ("summary", "ablation"):
        assert project.table(table) == project.table(table, "alone/study")
    ids = project.store.run_ids()
    assert {(project.store.files(i) / "node").read_text() for i in ids} == {"steady", "late"}
    logs = [project.store.log_tail(run_id, 99) for run_id in ids]
    (resumed,) = [log for log in logs if "resuming from the checkpoint" in log]
    assert "step 0" not in resumed
    cache = Path(project.environment["XDG_CACHE_HOME"]).relative_to("/")
    received = Path(f"/proc/{steady.pid}/root", cache, "sweeper/received")
    assert len(list(received.glob("*/content"))) == 1


def test_runs_are_placed_on_logical_gpus_as_they_ask(project, cluster):
    project.trainer("""
        def train(config, trial):
            start = time.time()
            time.sleep(config["seconds"])
            seen = [os.environ[name] for name in ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS")]
            print(json.dumps([trial.device, *seen, start, time.time()]))
            return {"score": 1}
    """)
    project.study("config: {seconds: 5}\nseeds: 4\nresources: {gpus: 0.5}")
    project.environment["OMP_NUM_THREADS"] = "64"
    cluster.add_worker("cards", cpus=5, gpus=2)

    def placements(*overrides):
        shutil.rmtree(project.store.root, ignore_errors=True)
        finish(cluster.sweeper("run", "study.yaml", *overrides), 0)
        return [json.loads(project.store.log_tail(i, 1)) for i in project.store.run_ids()]

    runs = placements()
    assert {tuple(run[:3]) for run in runs} == {("cuda", "0", "1"), ("cuda", "1", "1")}
    together = [sum(o[1] == run[1] and o[3] <= run[3] < o[4] for o in runs) for run in runs]
    assert max(together) == 2

    runs = placements(
        "--set=resources={gpus: 0, cpus: 2}", "--set=seeds=1", "--set=config.seconds=0"
    )
    assert [run[:3] for run in runs] == [["cpu", "", "2"]]
    output = finish(cluster.sweeper("run", "study.yaml", "--set=resources.gpus=3"), 2)
    assert "asks for 1 CPU and 3 GPUs" in output and "5 CPUs and 2 GPUs" in output
