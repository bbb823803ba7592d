"""TensorFlow's own Python as the client of Weir's tasks."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benches.libraries import tensorflow_prefix
from python_tests.cluster.tasks import WEIR, Cluster, require_loopback_alone

require_loopback_alone()
TENSORFLOW = str(tensorflow_prefix() / "lib/libtensorflow.so")
with_and_without_one_dnn = pytest.mark.parametrize("one_dnn", ["0", "1"], ids=["plain", "oneDNN"])


def drive(name, cluster, one_dnn="0"):
    command = [sys.executable, Path(__file__).with_name("drive.py"), name, json.dumps(cluster.jobs)]
    subprocess.run(
        command, env=os.environ | {"TF_ENABLE_ONEDNN_OPTS": one_dnn}, check=True, timeout=300
    )


@with_and_without_one_dnn
def test_a_real_master_sends_networks_that_it_has_optimized(one_dnn):
    libraries = [TENSORFLOW, WEIR, WEIR]
    with Cluster(
        environment={"TF_ENABLE_ONEDNN_OPTS": one_dnn}, libraries=libraries, chief=1, worker=1, ps=1
    ) as cluster:
        drive("networks_in_a_session", cluster, one_dnn)


def test_a_session_trains_on_our_master():
    with Cluster(worker=2, ps=1) as cluster:
        drive("session_on_a_worker", cluster)


@with_and_without_one_dnn
def test_connect_to_cluster(one_dnn):
    with Cluster(worker=2, ps=1) as cluster:
        drive("eager_cluster", cluster, one_dnn)
