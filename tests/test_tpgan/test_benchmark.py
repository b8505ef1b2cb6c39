import json

import tensorflow as tf
from support import command


def test_the_command_records_the_machine_and_keeps_earlier_results(shared, tmp_path):
    flags = "--only=input", f"--output={tmp_path}/speed.json"
    assert command("benchmark", *flags).returncode == 0
    record = json.loads((tmp_path / "speed.json").read_text())
    assert record["machine"]["tensorflow"] == tf.__version__
    assert [result["seconds"] > 0 for result in record["results"]] == [True, True]
    assert "speed.json exists" in command("benchmark", *flags).stderr
