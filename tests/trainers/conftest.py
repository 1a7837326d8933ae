import pytest
import torch

from tests.trainers.runs import write_images, write_mnist, write_svhn


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if not torch.get_device_module(request.param).is_available():
        pytest.skip("needs a GPU")
    return request.param


@pytest.fixture
def data_folder(tmp_path, monkeypatch):
    """An empty SWEEPER_DATA."""
    folder = tmp_path / "data"
    folder.mkdir()
    monkeypatch.setenv("SWEEPER_DATA", str(folder))
    return folder


@pytest.fixture
def tiny_digits(data_folder):
    """SWEEPER_DATA with a few made-up images in the files of SVHN and MNIST."""
    write_svhn(data_folder)
    write_mnist(data_folder)
    return data_folder


@pytest.fixture
def folders(data_folder, tmp_path):
    """A `data` section for two folders of made-up images, 10 and 8 of each of three classes."""
    classes = ["bird", "cat", "dog"]
    return {
        "source": write_images(tmp_path / "drawings", classes, count=10),
        "target": write_images(tmp_path / "photos", classes, count=8, seed=9),
    }
