"""Reads a Perfetto trace with Google's protobuf library, given the part of Perfetto's schema that we write."""

from collections import defaultdict

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Each field is a number and a type, with a star if it repeats.
SCHEMA = {
    "Trace": {"packet": (1, "TracePacket*")},
    "TracePacket": {
        "clock_snapshot": (6, "ClockSnapshot"),
        "timestamp": (8, "uint64"),
        "trusted_packet_sequence_id": (10, "uint32"),
        "track_event": (11, "TrackEvent"),
        "timestamp_clock_id": (58, "uint32"),
        "track_descriptor": (60, "TrackDescriptor"),
    },
    "ClockSnapshot": {"clocks": (1, "Clock*"), "primary_trace_clock": (2, "int32")},
    "Clock": {"clock_id": (1, "uint32"), "timestamp": (2, "uint64")},
    "TrackDescriptor": {
        "uuid": (1, "uint64"),
        "name": (2, "string"),
        "parent_uuid": (5, "uint64"),
        "counter": (8, "CounterDescriptor"),
    },
    "CounterDescriptor": {"unit_name": (6, "string")},
    "TrackEvent": {
        "debug_annotations": (4, "DebugAnnotation*"),
        "type": (9, "int32"),
        "track_uuid": (11, "uint64"),
        "categories": (22, "string*"),
        "name": (23, "string"),
        "double_counter_value": (44, "double"),
        "flow_ids": (47, "fixed64*"),
    },
    "DebugAnnotation": {"string_value": (6, "string"), "name": (10, "string")},
}
BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
MONOTONIC = 3


def trace_class():
    # proto3, under which text that is not UTF-8 fails to parse.
    file = descriptor_pb2.FileDescriptorProto(name="trace.proto", syntax="proto3")
    for name, fields in SCHEMA.items():
        message = file.message_type.add(name=name)
        for field_name, (number, kind) in fields.items():
            field = message.field.add(name=field_name, number=number)
            field.label = field.LABEL_REPEATED if kind.endswith("*") else field.LABEL_OPTIONAL
            if kind[0].isupper():
                field.type, field.type_name = field.TYPE_MESSAGE, "." + kind.rstrip("*")
            else:
                field.type = getattr(field, "TYPE_" + kind.rstrip("*").upper())
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.MessageFactory(pool).GetPrototype(pool.FindMessageTypeByName("Trace"))


class Trace:
    """`slices` and `instants` are by category, and `counters` by the name of their track.

    `begins` has the track, time and whole event of each slice. With `nested`, a slice may lie inside another.
    """

    def __init__(self, path, nested=False):
        self.slices, self.instants, self.counters = defaultdict(list), defaultdict(list), defaultdict(list)
        self.tracks, self.clocks, self.primary_clock = {}, set(), None
        self.begins, begun, free_from = [], defaultdict(list), defaultdict(int)
        for packet in trace_class().FromString(path.read_bytes()).packet:
            assert packet.trusted_packet_sequence_id
            if packet.HasField("clock_snapshot"):
                self.primary_clock = packet.clock_snapshot.primary_trace_clock
            elif packet.HasField("track_descriptor"):
                track = packet.track_descriptor
                assert track.uuid not in self.tracks
                assert not track.parent_uuid or track.parent_uuid in self.tracks
                self.tracks[track.uuid] = track
            else:
                event, time = packet.track_event, packet.timestamp
                track = self.tracks[event.track_uuid]
                self.clocks.add(packet.timestamp_clock_id)
                assert track.HasField("counter") == (event.type == COUNTER)
                if event.type == BEGIN:
                    assert (nested or not begun[track.uuid]) and time >= free_from[track.uuid], "slices overlap"
                    begun[track.uuid].append((event, time))
                    self.begins.append((track, time, event))
                    free_from[track.uuid] = time
                elif event.type == END:
                    assert time >= free_from[track.uuid], "slices overlap"
                    first, start = begun[track.uuid].pop()
                    self.slices[first.categories[0]].append((first.name, start, time - start))
                    free_from[track.uuid] = time
                elif event.type == INSTANT:
                    self.instants[event.categories[0]].append((event.name, time))
                else:
                    self.counters[track.name].append((time, event.double_counter_value))
        assert not any(begun.values())
