"""Checks on two logical CPU devices. test_devices.py runs this with a prepared dataset."""

import sys
from unittest import mock

import keras
import numpy as np
import tensorflow as tf
from support import start, tiny

from tpgan import weights
from tpgan.kernels.batch_norm import BatchNorm

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
# Optimizing these graphs would take longer than all the rest. The two-worker test does optimize.
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
CPUS = tf.config.list_logical_devices("CPU")


def check_same_update(method):
    own = {"pix2pix": {"norm": "batch", "average_decay": 0.9}, "tpgan": {"local_pathway": False}}
    # A tiny rate keeps the discriminator's update from magnifying rounding.
    config = tiny(method, sys.argv[1], batch_size=4, learning_rate=1e-7, **own.get(method, {}))
    results = []
    for count in (1, 2):
        with mock.patch.object(
            tf.config, "list_logical_devices", {"GPU": [], "CPU": CPUS[:count]}.get
        ):
            trainer, batch, devices = start(config)
        assert devices.replicas == count
        terms = devices.compile(trainer)(batch, tf.constant(0.0))
        results.append((terms, weights.values(trainer.state())))
    (terms_1, one), (terms_2, two) = results
    for name in terms_1:
        np.testing.assert_allclose(
            terms_2[name], terms_1[name], rtol=1e-3, err_msg=f"{method} {name}"
        )
    for kind in ("/momentum", "/moving_mean", "/moving_variance"):  # momentum is the gradient
        if names := [name for name in one if name.endswith(kind)]:
            a, b = (
                np.concatenate([arrays[name].ravel() for name in names]) for arrays in (one, two)
            )
            error = np.linalg.norm(a - b) / np.linalg.norm(a)
            print(method, kind, error)
            assert error < 0.01, (method, kind)
    for variable in trainer.state().values():
        mirrored = variable.value if isinstance(variable, keras.Variable) else variable
        np.testing.assert_array_equal(*devices.strategy.experimental_local_results(mirrored))
    noise = devices.strategy.run(lambda x: trainer.method.noise(x, "z", (5,)), (batch,))
    assert not np.isin(*noise.values).any()


def check_overflow_on_the_second_replica_skips_the_step():
    trainer, _, devices = start(tiny("pix2pix", sys.argv[1], precision="mixed_float16"))
    for name, optimizer in trainer.optimizers.items():
        kernel = trainer.networks[name].trainable_weights[0]
        before = kernel.numpy()

        def update(kernel=kernel, optimizer=optimizer):
            replica = tf.distribute.get_replica_context().replica_id_in_sync_group
            optimizer.minimize(
                tf.reduce_sum(kernel.value) * tf.gather([1, np.inf], replica), 1.0, None
            )

        tf.function(lambda update=update: devices.strategy.run(update))()
        np.testing.assert_array_equal(kernel.numpy(), before)
        assert optimizer.state["loss_scale/scale"].numpy() == 2**14


def check_a_step_exchanges_once_for_each_batch_norm_pass_and_each_optimizer():
    trainer, batch, devices = start(tiny("pix2pix", sys.argv[1], norm="batch"))
    generator, discriminator = (
        sum(isinstance(x, BatchNorm) for x in network.layers)
        for network in trainer.networks.values()
    )
    context = tf.distribute.ReplicaContext
    with mock.patch.object(
        context, "all_reduce", autospec=True, side_effect=context.all_reduce
    ) as calls:
        devices.compile(trainer).get_concrete_function(batch, tf.constant(0.0))
    # The discriminator sees reals, fakes, and the fakes again after its update. A batch norm
    # exchanges once on the way forward and once on the way back, and each waits for the last.
    assert calls.call_count / devices.replicas == 2 * (generator + 3 * discriminator) + 2


# The fused kernel's long sums round at 1e-4, which flips some ReLUs, and so would hide a small
# fault here. test_models.py holds both forms to Keras's layer.
BatchNorm._alone = BatchNorm._together
for method in ("tpgan", "pix2pix", "light_cnn"):
    check_same_update(method)
check_overflow_on_the_second_replica_skips_the_step()
check_a_step_exchanges_once_for_each_batch_norm_pass_and_each_optimizer()
