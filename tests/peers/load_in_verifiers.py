"""Prints what verifiers makes of each task of a data set."""

import json
import sys

from verifiers.v1.tasksets.harbor.taskset import HarborConfig, HarborTaskset, verifier_box_data

config = HarborConfig(dataset=sys.argv[1], require_image=True)
for task in HarborTaskset(config).load():
    boxes = {"agent": task.data, "verifier": verifier_box_data(task.data)}
    seen = {name: {"image": box.image, "hosts": box.network_allow} for name, box in boxes.items()}
    print(json.dumps({"prompt": task.data.prompt, **seen}))
