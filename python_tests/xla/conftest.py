"""Plugins and XLA's flags last as long as their process, so each test gets one of its own."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor


def pytest_pyfunc_call(pyfuncitem):
    arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        process.submit(pyfuncitem.obj, **arguments).result()
    return True
