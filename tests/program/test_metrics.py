"""Numbers are read whole from what a script prints or writes, however that was saved."""

import json
import random
from pathlib import Path

import pytest

from sweeper.program.diagnosis import hint, real_error
from sweeper.program.metric_files import FileReader
from sweeper.program.metric_lines import LineReader
from sweeper.text import as_displayed

ACC = r"acc: (?P<acc>\S+)"


def read(text, *patterns):
    reader = LineReader(patterns)
    reports = [reader.read(as_displayed(line)) for line in text.split("\n")]
    return [report for report in reports if report], reader.refused


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,820.5", 1820.5),
        ("12,345,678", 12345678),
        ("1_000", 1000),
        ("1'820.5, more", 1820.5),
        ("−0.5", -0.5),
        ("91.5%", 91.5),
        ("0.91,0.85", 0.91),
        ("1.e-05", 1e-5),
        ("\x1b[1;32m0.91\x1b[0m", 0.91),
        ("0.55\b\b91", 0.91),
        ("tensor(0.9100)", 0.91),
        ("tensor([0.9100], device='cuda:0', grad_fn=<MeanBackward0>)", 0.91),
        ("np.float32(0.91)", 0.91),
        ("'0.91'", 0.91),
    ],
)
def test_a_number_is_read_whole(text, value):
    assert read(f"acc: {text}", ACC) == ([{"acc": value}], {})


@pytest.mark.parametrize("text", ["0,91", "1.820,5", "1,82,000", "1.2k", "1.2.3", "01:30", "0x1F"])
@pytest.mark.parametrize("after", ["", ","])
def test_what_would_be_read_in_part_is_refused(text, after):
    reports, _ = read(f"acc: {text}, done", ACC + after)
    assert reports == [] and read(f"acc: {text}", ACC)[1] == {"acc": text}


@pytest.mark.parametrize(
    ("line", "pattern", "wanted"),
    [
        ("3,200,0.5", r"(?P<a>\d+),(?P<b>\d+),(?P<c>\S+)", {"a": 3, "b": 200, "c": 0.5}),
        ("loss | -0.5", r"loss\W+(?P<a>\S+)", {"a": -0.5}),
        ("epoch-3", r"epoch-(?P<a>\d+)", {"a": 3}),
        ("lr is 1e-05", r"lr.*(?P<a>\d+)", {"a": 1e-5}),
        ("size 1.5M", r"size (?P<a>\S+)M", {"a": 1.5}),
        ("a tensor(1.5) b 2", r"a (?P<a>\S+) b (?P<b>\S+)", {"a": 1.5, "b": 2}),
    ],
)
def test_a_pattern_may_name_what_stands_around_a_number(line, pattern, wanted):
    assert read(line, pattern) == ([wanted], {})


def test_any_format_of_python_gives_the_number_that_it_shows():
    rng = random.Random(0)
    for _ in range(2000):
        value = rng.choice([-1, 1]) * 10 ** rng.uniform(-9, 9)
        text = format(value, rng.choice(["", ",.2f", "_.3f", ".3e", "g", "+.1f", ",.0f"]))
        line = f"acc: {rng.choice(['{}', 'tensor({})', '{}%', '{}, loss: 3', '{}.']).format(text)}"
        assert read(line, ACC)[0] == [{"acc": float(text.replace(",", ""))}], line


@pytest.mark.parametrize(
    ("text", "reports"),
    [
        ("{'loss': 0.5, 'lr': '1e-05', 'name': 'x'}", [{"loss": 0.5, "lr": 1e-5}]),
        ("9%|#| {'a': {'b': tensor(2., grad_fn=<Add>)}} ok", [{"a.b": 2}]),
        ('{\n  "acc": 0.9,\n  "by": {\n    "cat": 1\n  }\n}', [{"acc": 0.9, "by.cat": 1}]),
        ("result: {'a': 1,\n 'b': 2}", [{"a": 1, "b": 2}]),
        ('BertConfig {\n  "dropout": 0.1\n}\n{\n{"acc": 1}', [{"acc": 1}]),
        (
            "Epoch 2/3\n 1/8 ━━━ 1s 9ms/step - loss: 3\n"
            "8/8 ━━━ 0s 2ms/step - loss: 1 - val_acc: .5",
            [{"epoch": 2, "loss": 1, "val_acc": 0.5}],
        ),
        (
            "┃ Test metric ┃ DataLoader 0 ┃\n┡━━┩\n│ acc │ 0.25 │\n└──┘\nSaved 3 files",
            [{"acc": 0.25}],
        ),
        (
            "***** eval metrics *****\n  eval_f1 = 0.5\n  eval_runtime = 0:00:01.2",
            [{"eval_f1": 0.5}],
        ),
        ("wandb: Run summary:\nwandb:  acc 0.5\nwandb: \nwandb: Synced 5", [{"acc": 0.5}]),
        ('[rank1]: {"acc": 0.1}\n[default0]:{"acc": 0.9}', [{"acc": 0.9}]),
    ],
)
def test_the_usual_formats_need_no_pattern(text, reports):
    assert read(text)[0] == reports


def from_files(folder, *patterns, is_final=True):
    reader = FileReader(patterns, [folder], lambda path: b"")
    return reader.read(is_final), reader


ROWS = [{"epoch": 1, "acc": 0.5}, {"epoch": 2, "loss": 1820.5}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "text",
    [
        "epoch,acc,loss,name\n1,0.5,,a\n2,,1820.5,b\n",
        '\n,  epoch,  acc,  loss\n\n0,  1,  0.5,\n,,,\n1,2,,"1,820.5"',
        "sep=;\nepoch;acc;loss\n1;0,5;\n2;;1820,5\n",
        "# written by a monitor\nepoch\tacc\tloss\n1\t0.5\n2\t\t1820.5\n",
        "\n".join(map(json.dumps, ROWS)) + "\n\n",
        json.dumps(ROWS, indent=2),
        json.dumps({"log_history": ROWS}),
        json.dumps({"epoch": [1, 2], "acc": [0.5, None], "loss": [None, 1820.5]}),
    ],
)
def test_a_metric_file_gives_the_same_rows_however_it_was_saved(tmp_path, text, ending, encoding):
    (tmp_path / "metrics").write_bytes(text.replace("\n", ending).encode(encoding))
    assert [row for row in from_files(tmp_path, "metrics")[0] if row] == ROWS


@pytest.mark.parametrize(
    "text", ["epoch,acc\n1,0.5\n2,0.", '{"epoch": 1, "acc": 0.5}\n{"epoch": 2']
)
def test_a_half_written_line_waits(tmp_path, text):
    (tmp_path / "m").write_text(text)
    assert from_files(tmp_path, "m", is_final=False)[0] == ROWS[:1]


@pytest.mark.parametrize(
    ("text", "problem"), [("1,0.5\n2,0.6", "name the columns"), ("a,b\n1,0,5", "more fields")]
)
def test_an_ambiguous_file_is_refused(tmp_path, text, problem):
    (tmp_path / "m").write_text(text)
    rows, reader = from_files(tmp_path, "m")
    assert rows == [] and problem in reader.problems["m"]


def test_versions_continue_each_other_and_other_files_keep_their_metrics_apart(tmp_path):
    from tensorboardX import SummaryWriter

    for folder, steps in {"train/version_10": [3], "train/version_9": [1, 2], "val": [2]}.items():
        with SummaryWriter(str(tmp_path / folder)) as writer:
            for step in steps:
                writer.add_scalar("acc", step / 10, step)
                writer.add_scalar(f"only_{Path(folder).parts[0]}", 1, step)
    rows, _ = from_files(tmp_path, "**/events*")
    assert [(row["step"], row["train/acc"]) for row in rows[:3]] == [(1, 0.1), (2, 0.2), (3, 0.3)]
    assert rows[3] == {"step": 2, "val/acc": 0.2, "only_val": 1}


@pytest.mark.parametrize(
    "text",
    [
        "Error executing job\nTraceback:\nValueError: bad\n\nSet the variable HYDRA_FULL_ERROR=1",
        "[rank1]: ValueError: bad\nRuntimeError: closed by peer\n" + "W...\n" * 40
        + "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n=====",
        "KeyError: 'caught'\nValueError: bad\nsubprocess.CalledProcessError: returned 1",
        "KeyError: 'caught'\n" + "training\n" * 20 + "ValueError: bad",
    ],
)  # fmt: skip
def test_the_real_error_is_found_behind_a_launchers(text):
    assert real_error(text.split("\n")) == "ValueError: bad"


def test_the_hint_has_a_pattern_that_reads_the_metric():
    lines = [
        "Epoch 3 | train loss 0.25",
        "Val. set: Average loss: 0.31, Val Accuracy = 91.5% (top)",
    ]
    text = hint("val_acc", lines)
    pattern = text.split("patterns: ['")[1].split("']")[0]
    assert lines[1] in text and read(lines[1], pattern)[0] == [{"val_acc": 91.5}]
    assert "No printed line looks like bleu. These have" in hint("bleu", lines)


@pytest.mark.parametrize(
    ("text", "rows", "refused"),
    [
        ("My report\n\na,b\n1,2\n", [{"a": 1, "b": 2}], {}),
        ("Values,\na,b\n1,2\n", [{"a": 1, "b": 2}], {}),
        ("a,net\n1,resnet18\n(0.6),vgg11\n", [{"a": 1}], {"a": "(0.6)"}),
    ],
)
def test_a_title_is_skipped_and_a_spoilt_number_is_refused(tmp_path, text, rows, refused):
    (tmp_path / "log.csv").write_text(text)
    reader = FileReader(["log.csv"], [tmp_path], lambda path: b"")
    assert (reader.read(is_final=True), reader.refused) == (rows, refused)
