"""Reads a .pftrace through protoc, and holds it to the rules by which Perfetto imports one."""

import ast
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

from support import run

HERE = Path(__file__).parent


def decode(path):
    """Each message is a dict of lists. A field that the schema lacks fails the test."""
    with open(path, "rb") as file:
        words = ["-I", HERE, "--decode=perfetto.protos.Trace", "perfetto.proto"]
        text = run("protoc", *words, stdin=file).stdout
    open_messages = [defaultdict(list)]
    for line in map(str.strip, text.splitlines()):
        assert not line[0].isdigit(), line
        if line == "}":
            open_messages.pop()
        elif line.endswith("{"):
            inner = defaultdict(list)
            open_messages[-1][line[:-2]].append(inner)
            open_messages.append(inner)
        else:
            key, value = line.split(": ", 1)
            if value[0] == '"':
                value = ast.literal_eval("b" + value).decode()
            elif not value.startswith("TYPE_"):
                value = int(value)
            open_messages[-1][key].append(value)
    return open_messages[0]["packet"]


class PerfettoTrace:
    """`marks` are slices and instants; `arrows` are pairs of them."""

    def __init__(self, path):
        self.tracks, self.marks, self.arrows = {}, [], []
        self.texts, self.flows, self.open = {}, {}, defaultdict(list)
        packets = decode(path)
        assert packets[0]["sequence_flags"] == [1]
        times = [time for packet in packets for time in packet["timestamp"]]
        assert times == sorted(times)
        for packet in packets:
            assert packet["trusted_packet_sequence_id"] == [1]
            for data in packet["interned_data"]:
                self.intern(data)
            for track in packet["track_descriptor"]:
                self.describe(track)
            for event in packet["track_event"]:
                self.add(packet["timestamp"][0], event)
        assert not any(self.open.values())

    def intern(self, data):
        for table, entries in data.items():
            for entry in entries:
                assert entry["iid"][0] > 0 and (table, entry["iid"][0]) not in self.texts
                self.texts[table, entry["iid"][0]] = (entry["name"] + entry["str"])[0]

    def describe(self, track):
        parent = self.tracks[track["parent_uuid"][0]] if track["parent_uuid"] else None
        made = SimpleNamespace(parent=parent, name="".join(track["name"]), pid=None, tid=None)
        for thread in track["thread"]:
            made.pid, made.tid, made.name = (thread[k][0] for k in ("pid", "tid", "thread_name"))
        assert track["uuid"][0] not in self.tracks
        self.tracks[track["uuid"][0]] = made

    def value_of(self, annotation):
        for text in annotation["string_value_iid"]:
            return self.texts["debug_annotation_string_values", text]
        (value,) = annotation["uint_value"] + annotation["int_value"] + annotation["pointer_value"]
        return value

    def add(self, time, event):
        (kind,), (uuid,) = event["type"], event["track_uuid"]
        if kind == "TYPE_SLICE_END":
            self.open[uuid].pop().end = time
            return
        mark = SimpleNamespace(
            name=self.texts["event_names", event["name_iid"][0]],
            track=self.tracks[uuid],
            start=time,
            end=None,
            depth=len(self.open[uuid]),
            args={
                self.texts["debug_annotation_names", each["name_iid"][0]]: self.value_of(each)
                for each in event["debug_annotations"]
            },
        )
        self.marks.append(mark)
        if kind == "TYPE_SLICE_BEGIN":
            self.open[uuid].append(mark)
        for flow in event["flow_ids"]:
            if flow in self.flows:
                self.arrows.append((self.flows[flow], mark))
            self.flows[flow] = mark
        for flow in event["terminating_flow_ids"]:
            self.arrows.append((self.flows.pop(flow), mark))

    def named(self, name):
        return [mark for mark in self.marks if mark.name == name]
