"""Programs in TensorFlow's own Python: python drive.py NAME JOBS_AS_JSON.

Each asserts that the tasks of the cluster give what TensorFlow alone does.
"""

import json
import os
import sys

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.config_pb2 import CallableOptions

v1 = tf.compat.v1
PS, A, B = "/job:ps/task:0", "/job:worker/task:0", "/job:worker/task:1"


def numbers(*shape, seed=0):
    size = np.prod(shape[:-1], initial=1) ** -0.5 if len(shape) > 1 else 1
    return np.random.default_rng(seed).normal(0, size, shape).astype(np.float32)


def convolutional(x, weight):
    """`weight(name, array)` gives a variable or a constant."""

    def normalized(x, name):
        channels = x.shape[-1]
        scale, offset, mean = (weight(f"{name}_{n}", numbers(channels, seed=n)) for n in range(3))
        variance = weight(f"{name}_variance", 1 + numbers(channels) ** 2)
        return v1.nn.fused_batch_norm(x, scale, offset, mean, variance, is_training=False)[0]

    def layer(x, name, size, channels, padding="SAME"):
        sums = tf.nn.conv2d(x, weight(name, numbers(size, size, x.shape[-1], channels)), 1, padding)
        return tf.nn.bias_add(sums, weight(f"{name}_bias", numbers(channels)))

    x = tf.nn.relu(layer(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), "a", 3, 8, "VALID"))
    x = tf.nn.relu(layer(x, "b", 1, 8) + x)
    x = tf.nn.relu6(normalized(tf.nn.conv2d(x, weight("c", numbers(3, 3, 8, 16)), 1, "SAME"), "n"))
    x = tf.nn.depthwise_conv2d(x, weight("d", numbers(3, 3, 16, 1)), [1, 1, 1, 1], "SAME")
    x = tf.nn.max_pool2d(tf.nn.elu(tf.nn.bias_add(x, weight("d_bias", numbers(16)))), 2, 2, "VALID")
    x = tf.nn.leaky_relu(layer(tf.nn.relu(normalized(x, "m")), "e", 3, 8), 0.1)
    x = layer(x, "f", 1, 8)
    x = tf.nn.avg_pool2d(x * tf.sigmoid(x), 2, 2, "SAME")
    x = x * tf.tanh(tf.nn.softplus(x))
    mean, variance = tf.nn.moments(x, [1, 2], keepdims=True)
    gain, shift = (weight(name, numbers(1, 1, 1, 8)) for name in ("gain", "shift"))
    x = tf.nn.relu(tf.nn.batch_normalization(x, mean, variance, shift, gain, 1e-3))
    x = tf.nn.bias_add(
        tf.reshape(x, [2, -1]) @ weight("g", numbers(72, 10)), weight("h", numbers(10))
    )
    return tf.exp(tf.tanh(tf.sqrt(tf.abs(tf.nn.softmax(x)))))


def transformer(x, weight):
    def dense(x, name, width):
        sums = tf.reshape(x, [-1, x.shape[-1]]) @ weight(
            name, numbers(x.shape[-1], width, seed=ord(name[0]))
        )
        return tf.nn.bias_add(sums, weight(f"{name}_bias", numbers(width)))

    def normalized(x, name):
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        scale, offset = (
            weight(f"{name}_scale", numbers(16)),
            weight(f"{name}_offset", numbers(16, seed=1)),
        )
        return tf.nn.batch_normalization(x, mean, variance, offset, scale, 1e-3)

    for block, is_approximate in enumerate([False, True]):
        heads = [tf.reshape(dense(x, f"{name}{block}", 16), [2, 6, 4, 4]) for name in "qkv"]
        q, k, v = (tf.transpose(it, [0, 2, 1, 3]) for it in heads)
        scores = tf.matmul(q, k, adjoint_b=True) * 0.5 + tf.constant(numbers(2, 1, 6, 6))
        mixed = tf.einsum("bhqk,bhkd->bqhd", tf.nn.softmax(scores), v)
        x = normalized(x + tf.reshape(mixed, x.shape), f"first{block}")
        hidden = tf.nn.gelu(dense(x, f"up{block}", 32), is_approximate)
        x = normalized(x + tf.reshape(dense(hidden, f"down{block}", 16), x.shape), f"second{block}")
    return tf.concat([tf.tanh(dense(x, "pool", 4)), tf.sigmoid(dense(x, "gate", 4))], 1)


NETWORKS = [(convolutional, numbers(2, 12, 12, 3) * 10), (transformer, numbers(2, 6, 16) * 3)]


def agree(got, wanted):
    for one, other in zip(tf.nest.flatten(got), tf.nest.flatten(wanted), strict=True):
        np.testing.assert_allclose(one, other, rtol=2e-3, atol=2e-4)


def networks_in_a_session(jobs):
    """The master is /job:chief, which sends its workers the graphs that it has optimized."""
    sent = set()
    for (network, example), is_frozen in [(it, flag) for it in NETWORKS for flag in (False, True)]:

        def run(target, devices, network=network, example=example, is_frozen=is_frozen):
            def weight(name, array):
                if is_frozen:
                    return tf.constant(array)
                with tf.device(devices[0]):
                    return v1.Variable(array, name=name, use_resource=True)

            with (
                tf.Graph().as_default(),
                v1.Session(target, config=v1.ConfigProto(isolate_session_state=True)) as session,
            ):
                with tf.device(devices[1]):
                    x = v1.placeholder(tf.float32, example.shape)
                    y = tf.identity(network(x, weight))
                    slopes = (
                        []
                        if is_frozen
                        else tf.gradients(tf.reduce_sum(y * y), [x, *v1.global_variables()[:2]])
                    )
                session.run(v1.global_variables_initializer())
                options, metadata = (
                    v1.RunOptions(trace_level=v1.RunOptions.FULL_TRACE),
                    v1.RunMetadata(),
                )
                answer = session.run(y, {x: example}, options, metadata)
                steps = [
                    node
                    for it in metadata.step_stats.dev_stats
                    if "/job:worker" in it.device
                    for node in it.node_stats
                ]
                sent.update(step.node_name for step in steps)
                return (
                    answer,
                    session.run(slopes, {x: example}),
                    session.make_callable(y, [x])(example),
                )

        agree(run(f"grpc://{jobs['chief'][0]}", [PS, A]), run("", ["", ""]))
    # An expanded op's steps are named after it, and then after their own ops.
    assert any("/Conv2D_" in name for name in sent) and any("/MatMul_" in name for name in sent), (
        sent
    )


def session_on_a_worker(jobs):
    with tf.Graph().as_default(), v1.Session(f"grpc://{jobs['worker'][0]}") as session:
        with v1.device(v1.train.replica_device_setter(1, worker_device=B)):
            weights, rows = (
                v1.get_variable("weights", [3, 1], initializer=v1.zeros_initializer()),
                numbers(20, 3) * 5,
            )
            x = v1.placeholder(tf.float32, [None, 3])
            loss = tf.reduce_mean((x @ weights - rows @ [[1.0], [2.0], [3.0]]) ** 2)
            step = v1.train.MomentumOptimizer(0.1, 0.5).minimize(loss)
        session.run(v1.global_variables_initializer())
        train = session._make_callable_from_options(
            CallableOptions(feed=[x.name], target=[step.name])
        )
        for _ in range(100):
            train(rows)
        agree(session.run(weights), np.float32([[1], [2], [3]]))
        assert {it.name.split("/device")[0] for it in session.list_devices()} >= {
            "/job:ps/replica:0/task:0"
        }


def eager_cluster(jobs):
    tf.config.experimental_connect_to_cluster(tf.train.ClusterSpec(jobs), job_name="client")
    for network, example in NETWORKS:
        answers = []
        for home, place, caller in [("", "", ""), (PS, A, ""), (PS, B, B), (A, A, A)]:
            variables = {}

            def weight(name, array, home=home, variables=variables):
                if name not in variables:
                    with tf.init_scope(), tf.device(home):
                        variables[name] = tf.Variable(array)
                return variables[name]

            def step(x, network=network, place=place, variables=variables, weight=weight):
                with tf.device(place), tf.GradientTape() as tape:
                    y = network(x, weight)
                    loss = tf.reduce_sum(y * y)
                with tf.device(place):
                    return y, tape.gradient(loss, list(variables.values())[:2])

            eagerly = step(tf.constant(example))
            with tf.device(caller):
                answers.append([eagerly, tf.function(step)(example)])
        for answer in answers[1:]:
            agree(answer, answers[0])

    with tf.device(A):
        batches = iter(tf.data.Dataset.range(6).map(lambda n: n * n).batch(4))
        assert [list(batch.numpy()) for batch in batches] == [[0, 1, 4, 9], [16, 25]]
        assert tf.strings.upper(["weir"]).numpy()[0] == b"WEIR"
        try:
            tf.debugging.check_numerics(tf.sqrt(-1.0), "root").numpy()
            raise AssertionError
        except tf.errors.InvalidArgumentError as error:
            assert "root" in error.message


globals()[sys.argv[1]](json.loads(sys.argv[2]))
sys.stdout.flush()
# TensorFlow's own threads may crash a process that unloads it.
os._exit(0)
