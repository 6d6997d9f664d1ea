"""The wire protocol, written a second time."""
import enum
import struct

VERSION = 4
Type = enum.IntEnum(
    "Type",
    dict(HELLO=1, REPLY=2, ERROR=3, FORGET=4, START=5, JOB=6, JOBS=7, READ=8, WRITE=9, PROBE=10)
    | dict(LISTENERS=11, PROCESSES=12, PACK=13, UNPACK=14, SIGNAL=15, SURVEY=16, ENTRY=32, CONTENT=33, END=34)
    | dict(WATCH=17, VISIT=18, LEAVE=19, AWAIT_CHANGES=20, CHANGES=21, UNDO=22, FORWARD=23)
    | dict(KILL=24, ORIGINS=25, HOLE=35),
)
# Each run of names counts up from its number.
TAG_RUNS = {
    1: "protocol problem text item timeout_ms",
    7: "advice watching",
    9: "record change gap required refused before after",
    16: "job command owner cwd env uid gid max_memory max_cpu terminal lossless",
    27: "in_app user group capabilities no_new_privileges",
    32: "stdin close_stdin kill rows columns until wait_ms max with_tail stdout_offset stderr_offset detach",
    44: "force digest preview proof",
    48: "running exit_code signal timed_out oom_killed duration_ms has_children stdout stderr tail",
    58: "contains next readable listable disk_full pin",
    64: "path root link offset size data old_data mode kind more name exclude mtime inode created_us",
    80: "host port scheme ours stage address connected_to dns_us tcp_us tls_us http_us http_status cause",
    93: "certificate authorities resolve_only",
    96: "pid parent argument threads open_files handled",
    112: "cgroup process disk free inodes free_inodes has_access_list replaced changed changed_us",
    128: "attributes was moving moved_to had_writer shared completes_undo conflict set_aside reopen",
    138: "partial conflicts margin as_text encoding guards_disk likeness open_file trusts_any location",
    148: "age_ms",
}
TAGS = {name: tag for first, names in TAG_RUNS.items() for tag, name in enumerate(names.split(), first)}
HEADER = struct.Struct("<IIB")


def field(tag, value):
    if isinstance(value, list):
        return b"".join(field(tag, item) for item in value)
    if isinstance(value, int):
        value = struct.pack("<q", value)
    value = value.encode() if isinstance(value, str) else value
    return struct.pack("<BI", tag, len(value)) + value


def frame(type, number=0, raw=b"", **fields):
    body = b"".join(field(TAGS[name], value) for name, value in fields.items()) + raw
    return HEADER.pack(len(body), number, type) + body


class Fields:
    def __init__(self, data):
        self.data, self.items = data, []
        while data:
            tag, length = struct.unpack_from("<BI", data)
            self.items.append((tag, data[5 : 5 + length]))
            data = data[5 + length :]

    def all(self, name):
        return [value for tag, value in self.items if tag == TAGS[name]]

    def __getitem__(self, name):
        return self.all(name)[0]

    def number(self, name):
        return struct.unpack("<q", self[name])[0]

    def inner(self, name):
        return Fields(self[name])


def read_frame(stream):
    """Gives (type, number, body), or None at the end."""
    if not (header := stream.read(HEADER.size)):
        return None
    length, number, type = HEADER.unpack(header)
    return type, number, stream.read(length)


def entry(name, kind, *inside, mode=0o644, **fields):
    """An entry of a bundle, with its content or its own entries. The top one has the name None."""
    named = {} if name is None else {"name": name}
    parts = [frame(Type.CONTENT, raw=part.encode()) if isinstance(part, str) else part for part in inside]
    return frame(Type.ENTRY, kind=kind, mode=mode, **named, **fields) + b"".join(parts) + frame(Type.END)
