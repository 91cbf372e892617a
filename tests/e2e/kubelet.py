"""Usage: kubelet.py FOLDER. The kubelet's pod-resources service at FOLDER/kubelet.sock, on gRPC's own server.

Each call reads FOLDER/plan.json, which has `pods` in protobuf's JSON, and may have `limited`, the number of calls that
the rate limit rejects before each that it lets through; `status`, a gRPC code's name; or `hex`, bytes to send instead,
`times` over.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

# podresources/v1/api.proto: each field's number, and its type, with a star if it repeats.
MESSAGES = {
    "ListPodResourcesResponse": {"pod_resources": "1 *PodResources"},
    "PodResources": {"name": "1 string", "namespace": "2 string", "containers": "3 *ContainerResources"},
    "ContainerResources": {
        "name": "1 string",
        "devices": "2 *ContainerDevices",
        "cpu_ids": "3 *int64",
        "dynamic_resources": "5 *DynamicResource",
    },
    "ContainerDevices": {"resource_name": "1 string", "device_ids": "2 *string", "topology": "3 TopologyInfo"},
    "TopologyInfo": {"nodes": "1 *NUMANode"},
    "NUMANode": {"ID": "1 int64"},
    "DynamicResource": {"claim_name": "2 string", "claim_namespace": "3 string", "claim_resources": "4 *ClaimResource"},
    "ClaimResource": {"driver_name": "2 string", "pool_name": "3 string", "device_name": "4 string"},
}


def response_class():
    file = descriptor_pb2.FileDescriptorProto(name="api.proto", package="v1", syntax="proto3")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for field, declaration in fields.items():
            number, kind = declaration.split()
            label = "LABEL_REPEATED" if kind.startswith("*") else "LABEL_OPTIONAL"
            kind = kind.lstrip("*")
            types = {"type_name": f".v1.{kind}"} if kind in MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=field, number=int(number), label=label, **types)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    descriptor = pool.FindMessageTypeByName("v1.ListPodResourcesResponse")
    if hasattr(message_factory, "GetMessageClass"):
        return message_factory.GetMessageClass(descriptor)
    return message_factory.MessageFactory(pool).GetPrototype(descriptor)


def serve(folder):
    response = response_class()
    rejected = 0

    def list_pods(request, context):
        nonlocal rejected
        assert request == b""
        plan = json.loads((folder / "plan.json").read_text())
        if rejected < plan.get("limited", 0):
            rejected += 1
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "rejected by rate limit")
        rejected = 0
        if "status" in plan:
            context.abort(grpc.StatusCode[plan["status"]], "as planned")
        if "hex" in plan:
            return bytes.fromhex(plan["hex"]) * plan.get("times", 1)
        return json_format.ParseDict({"pod_resources": plan["pods"]}, response()).SerializeToString()

    methods = {"List": grpc.unary_unary_rpc_method_handler(list_pods)}
    server = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("v1.PodResourcesLister", methods)]
    )
    server.add_insecure_port(f"unix:{folder}/kubelet.sock")
    server.start()
    print("serving", flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
