"""The activity as an event stream."""
import json


class Feed:
    def __init__(self, client, last_id=None, query=""):
        headers = {"Accept": "text/event-stream", **({"Last-Event-ID": last_id} if last_id else {})}
        self.connection = client.send("GET", f"/v1/activity{query}", headers=headers)
        self.reply, self.last_id = self.connection.getresponse(), last_id
        assert self.reply.status == 200, self.reply.read()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.reply.close()
        self.connection.close()

    def __iter__(self):
        """Ends with the stream, or after three heartbeats with no call between them."""
        ids = 0
        while ids < 4 and (line := self.reply.readline().decode()):
            name, _, value = line.rstrip("\n").partition(": ")
            if name == "id":
                self.last_id, ids = value, ids + 1
            elif name == "data":
                ids = 0
                yield json.loads(value)

    def up_to(self, **wanted):
        """The calls that come before the one with these fields, and that one."""
        calls = []
        for call in self:
            calls.append(call)
            if wanted.items() <= call.items():
                return calls
        raise AssertionError(f"{wanted} did not come: {calls}")
