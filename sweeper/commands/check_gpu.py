"""`sweeper check-gpu` has each installed trainer try the GPU, and prints what it will use."""

from importlib.metadata import entry_points, version

from sweeper.errors import Stopped
from sweeper.execution.machine import local_gpus
from sweeper.text import count


def check_gpu() -> None:
    if not (gpus := local_gpus(for_script=False)):
        raise Stopped("PyTorch can use no GPU here, so studies will train on the CPU.")
    print(f"sweeper {version('sweeper')} can use {count(gpus, 'GPU')}, and checks the first.")
    for point in entry_points(group="sweeper.trainers"):
        if check := getattr(point.load(), "check_gpu", None):
            print(f"\nThe trainer {point.name}:")
            for line in check():
                print(line, flush=True)
