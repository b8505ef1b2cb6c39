"""The defaults that each kind of GPU machine gets, on logical CPUs that pass for GPUs.

test_devices.py runs this with a prepared dataset.
"""

import sys
from unittest import mock

import numpy as np
import tensorflow as tf
from support import ROOT, read_config, start, tiny
from tensorflow.python.distribute import mirrored_run, mirrored_strategy

from tpgan.training.devices import Devices

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 8
)
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})  # to be quick
CPUS = tf.config.list_logical_devices("CPU")
# On GPUs, MirroredStrategy has no merge_call under XLA.
mirrored_strategy._is_gpu_device = mirrored_run._is_gpu_device = lambda device: True


def machine(count, capability=(8, 0)):
    def gpus(kind=None):
        return CPUS[:count]

    tf.config.experimental.get_device_details = lambda gpu: {"compute_capability": capability}
    return mock.patch.multiple(
        tf.config, list_logical_devices=gpus, get_visible_devices=gpus, list_physical_devices=gpus
    )


def check_defaults(count, capability, precision):
    options = {"precision": "auto", "norm": "batch", "average_decay": 0.9, "decay_fraction": 0.5}
    with machine(count, capability):
        trainer, batch, devices = start(tiny("pix2pix", sys.argv[1], optimizer="muon", **options))
    assert (trainer.dtype_policy.name, devices.xla, devices.replicas) == (
        precision,
        count == 1,
        count,
    )
    if precision == "mixed_float16":  # a first scale that does not overflow
        for optimizer in trainer.optimizers.values():
            optimizer.state["loss_scale/scale"].assign(1)
    kernel = trainer.networks["generator"].trainable_weights[0]
    before = kernel.numpy()
    losses = devices.compile(trainer)(batch, tf.constant(0.0))
    assert np.isfinite(list(losses.values())).all()
    assert (kernel.numpy() != before).any()


def check_the_paper_lowers_to_xla_in_float16():
    with machine(1, (7, 5)):
        trainer, batch, devices = start(tiny("tpgan", sys.argv[1], precision="auto"))
    step = devices.compile(trainer)
    assert "f16[" in step.experimental_get_compiler_ir(batch, tf.constant(0.0))(stage="hlo")


def check_flag_files_start_on_any_number_of_gpus():
    for name, expected in (("multipie", [1, 2, 2, 2, 5, 5]), ("feret_pairwise", [1] * 6)):
        config = read_config([f"--flagfile={ROOT}/flags/{name}.cfg"])
        for count, used in zip((1, 2, 3, 4, 5, 8), expected, strict=True):
            with machine(count):
                said = str(Devices(config, config.batch_size))
            assert said.startswith(f"{used} x GPU")
            assert (f"of {count}" in said) == (used < count)


for count in (1, 2):
    for capability, precision in (
        ((6, 0), "float32"),
        ((7, 5), "mixed_float16"),
        ((9, 0), "mixed_bfloat16"),
    ):
        check_defaults(count, capability, precision)
check_the_paper_lowers_to_xla_in_float16()
check_flag_files_start_on_any_number_of_gpus()
