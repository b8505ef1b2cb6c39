"""Trains a model, preparing its data first if need be. The same command resumes it.

python -m tpgan.train --flagfile=flags/demo.cfg
"""

import dataclasses
import shlex

from data_pipeline.errors import InputError
from tpgan import cli, flag_parsing
from tpgan.config import CONFIGS, TpGanConfig, TrainConfig
from tpgan.runs import Run
from tpgan.training import preflight


def read_config(argv: list[str]) -> TrainConfig:
    values, _ = flag_parsing.read_flags(argv, CONFIGS, __doc__)
    method = values.get("method", "tpgan")
    kind = CONFIGS.get(method, TpGanConfig)
    unused = values.keys() - {field.name for field in dataclasses.fields(kind)}
    if unused and method in CONFIGS:
        raise InputError(
            f"--method={method} does not use --{', --'.join(sorted(unused))}; remove it."
        )
    return kind(**{name: value for name, value in values.items() if name not in unused})


def main(argv: list[str]) -> int:
    config = read_config(argv)
    preflight.check(config)
    cli.load_tensorflow()
    from tpgan import hardware
    from tpgan.training import dry_run, loop

    hardware.share_cores(config)
    if config.dry_run:
        print("\n".join(dry_run.dry_run(config)))
        return 0
    step, run = loop.fit(config), Run(config.run_dir)
    if step < config.steps:
        print(f"Stopped and saved at step {step}. The same command goes on from there.")
        return 130
    print(f"Trained to step {step}.")
    if run.samples.exists():
        print(f"Sample sheet: {run.samples}  (rows: input, output, truth)")
    print(f"TensorBoard:  tensorboard --logdir {shlex.quote(str(run.logs))}")
    print(f"Model:        {run.folder}  (give it to the other commands as --model)")
    return 0


if __name__ == "__main__":
    cli.run(main)
