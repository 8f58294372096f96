"""Each list of options agrees with the signature it stands for, and a wrong name is refused."""

import inspect
import re
import typing

import pytest

import tpool
from tpool._pool import keywords, maps
from tpool._tune.sweep import TuneOptions

# A TypedDict cannot tie an initializer's parameters to its arguments, as a signature can.
LOOSER = {"initializer", "initargs"}


def parameters_of(function):
    hints = typing.get_type_hints(function)
    named = inspect.signature(function).parameters.values()
    return {p.name: hints[p.name] for p in named if p.default is not p.empty}


def assert_same(options, parameters):
    hints = typing.get_type_hints(options)
    assert hints.keys() == parameters.keys()
    assert [name for name in hints.keys() - LOOSER if hints[name] != parameters[name]] == []


@pytest.mark.parametrize(
    ("options", "function", "apart"),
    [
        (keywords.ExecutorOptions, tpool.Executor.__init__, ["max_workers"]),
        (maps.MapOptions, tpool.Executor.map, []),
        (maps.UnorderedOptions, tpool.Executor.map_unordered, ["return_exceptions"]),
        (TuneOptions, tpool.tune, ["inputs"]),
    ],
)
def test_the_typed_options_are_the_parameters(options, function, apart):
    parameters = parameters_of(function)
    for name in apart:
        del parameters[name]
    assert_same(options, parameters)


def test_the_scheduled_options_are_its_own_parameters_and_the_executors():
    own = parameters_of(tpool.ScheduledExecutor.__init__)
    parameters = parameters_of(tpool.Executor.__init__) | own
    del parameters["max_workers"]
    assert_same(keywords.ScheduledOptions, parameters)


def test_the_executors_docstring_describes_each_parameter_in_order():
    described = re.findall(r"^    (\w+): ", inspect.getdoc(tpool.Executor), re.M)
    assert described == list(parameters_of(tpool.Executor.__init__))


MAKERS = [
    (tpool.fixed, [1]),
    (tpool.single, []),
    (tpool.cached, []),
    (tpool.scheduled, [1]),
    (tpool.cpu_bound, []),
    (tpool.io_bound, []),
    (tpool.ScheduledExecutor, []),
]


@pytest.mark.parametrize(("make", "args"), MAKERS)
def test_a_misspelt_option_is_named_with_the_call_and_the_likely_one(make, args):
    with pytest.raises(TypeError, match=rf"^{make.__name__}\(\) .*'deamon'. .*'daemon'\?$"):
        make(*args, deamon=True)
    with pytest.raises(TypeError, match=r"argument 'xyz'$"):
        make(*args, xyz=True)


def test_a_scheduled_executors_own_option_is_suggested():
    with pytest.raises(TypeError, match="Did you mean 'stop_on_error'"):
        tpool.ScheduledExecutor(stop_on_eror=True)


def test_a_preset_says_why_it_takes_no_max_workers():
    with pytest.raises(TypeError, match=r"^cpu_bound\(\) .*'max_workers': .*number of workers"):
        tpool.cpu_bound(max_workers=4)


def test_the_dask_plugin_names_a_misspelt_option():
    pytest.importorskip("distributed")
    from tpool.dask import PoolPlugin

    with pytest.raises(TypeError, match=r"^PoolPlugin\(\) .*Did you mean 'initializer'"):
        PoolPlugin(initialiser=print)
