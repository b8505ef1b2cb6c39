"""Trains a model, preparing its data first if need be. The same command resumes it.

python -m tpgan.train --flagfile=flags/demo.cfg
"""

import shlex
from typing import Any

from tpgan import cli, flag_parsing, methods, signals
from tpgan.methods.base import Method
from tpgan.runs import Run
from tpgan.training import preflight


def read_method(argv: list[str], **options: Any) -> Method:
    """The method that flags describe. Any `options` replace flags of the same name."""
    configs = {name: method.Config for name, method in methods.METHODS.items()}
    values, _ = flag_parsing.read_flags(
        argv, configs, f"{__doc__}\nMethods: {', '.join(configs)}\n"
    )
    return methods.create(**values | options)


def main(argv: list[str]) -> int:
    method = read_method(argv)
    config = method.config
    preflight.check(method)
    cli.choose_convolutions(config.batch_size)
    cli.load_tensorflow()
    from tpgan import hardware
    from tpgan.training import dry_run, loop

    if config.width <= method.narrow_width:
        hardware.share_cores()
    if config.dry_run:
        print("\n".join(dry_run.dry_run(method)))
        return 0
    step, run = loop.fit(method), Run(config.run_dir)
    if step < config.steps:
        print(f"Stopped and saved at step {step}. The same command goes on from there.")
        return signals.EXIT_CODE
    print(f"Trained to step {step}.")
    if run.samples.exists():
        print(f"Sample sheet: {run.samples}  (rows: input, output, truth)")
    print(f"TensorBoard:  tensorboard --logdir {shlex.quote(str(run.logs))}")
    print(f"Model:        {run.folder}  (give it to the other commands as --model)")
    return 0


if __name__ == "__main__":
    cli.run(main)
