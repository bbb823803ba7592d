"""The example of data-parallel training."""

import os
import subprocess

import numpy as np

from python_tests.binding import PREFIX, ROOT
from python_tests.cluster.tasks import free_address, weir_peers


@weir_peers("TensorFlow's op may end before its last buffer has left, and the example exits then")
def test_three_processes_end_with_the_weights_of_one(tmp_path):
    program, digits = tmp_path / "train", ROOT / "examples/digits/held_out.txt"
    command = [
        "cc",
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-Werror",
        ROOT / "examples/data_parallel/train.c",
    ]
    command += [f"-I{PREFIX}/include", f"-L{PREFIX}/lib", "-ltensorflow", "-o", program]
    subprocess.run(command, check=True)

    def train(count):
        addresses, environment = (
            [free_address() for _ in range(count)],
            os.environ | {"LD_LIBRARY_PATH": str(PREFIX / "lib")},
        )
        files = [tmp_path / f"{rank}_of_{count}" for rank in range(count)]
        tasks = [
            subprocess.Popen([program, digits, file, str(rank), *addresses], env=environment)
            for rank, file in enumerate(files)
        ]
        assert [task.wait(100) for task in tasks] == [0] * count
        return [np.loadtxt(file) for file in files]

    [alone], (first, *others) = train(1), train(3)
    assert np.abs(alone).max() > 0.5
    np.testing.assert_allclose(first, alone, atol=1e-5)
    np.testing.assert_array_equal(others, [first] * 2)
