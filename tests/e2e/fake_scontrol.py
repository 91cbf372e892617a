"""A scontrol of one node, with the rules and the output of Slurm 22.05's. It keeps the node in the JSON file $NODE."""

import json
import os
import sys


def show(node):
    fields = [
        f"NodeName={node['name']} Arch=x86_64 CoresPerSocket=1 ",
        "OS=Linux 6.8.0 #1 SMP PREEMPT_DYNAMIC ",
        f"State={node['state']} ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A",
        "ExtSensorsJoules=n/s ExtSensorsWatts=0 ExtSensorsTemp=n/s",
    ]
    if lines := [line for line in node["reason"].split("\n") if line]:
        fields += [f"Reason={lines[0]} [root@2026-01-01T00:00:00]", *(" " * 7 + line for line in lines[1:])]
    fields += [f"{name}={node[name]}" for name in ("Comment", "Extra") if name in node]
    print("\n   ".join(fields), end="\n\n")


def update(node, words):
    settings = dict(word.split("=", 1) for word in words)
    assert len(settings) == len(words)
    assert settings.pop("NodeName") == node["name"]
    base, *flags = node["state"].split("+")
    others = [flag for flag in flags if flag != "DRAIN"]
    if settings == {"State": "RESUME"}:
        if base != "DOWN" and "DRAIN" not in flags:
            sys.exit("slurm_update error: Invalid node state specified")
        return {"state": "+".join([base.replace("DOWN", "IDLE"), *others]), "reason": ""}
    reason = settings.pop("Reason").removeprefix('"').removesuffix('"')
    assert settings == {"State": "DRAIN"}
    assert reason
    return {"state": "+".join([base, "DRAIN", *others]), "reason": reason}


def main(words):
    with open(os.environ["NODE"], "r+") as file:
        node = json.load(file)
        node["calls"].append(words)
        if words[0] == "update":
            node |= update(node, words[1:])
        elif words == ["show", "node", node["name"]]:
            show(node)
        else:
            print(f"Node {words[-1]} not found")
            sys.exit(1)
        file.seek(0)
        file.truncate()
        json.dump(node, file)


main(sys.argv[1:])
