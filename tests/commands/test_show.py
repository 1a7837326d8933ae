from types import SimpleNamespace

from rich.console import Console

from sweeper.commands.show import _curve_table


def test_a_narrow_terminal_loses_no_character_of_a_metrics_name_or_value():
    record = SimpleNamespace(curve=[{"x" * 30: 77.777}] * 6)
    console = Console(width=50)
    with console.capture() as printed:
        console.print(_curve_table(record))
    assert (printed.get().count("x"), printed.get().count("7")) == (30, 6 * 5)
