"""Redis servers with a client each, and a cluster of them."""

import contextlib

import redis

import rig.redis
from rig.process import free_port, wait_until


class RedisServer(rig.redis.RedisServer):
    """Call it to send a command."""

    def __init__(self, folder, *lines, sentinel=False):
        super().__init__(folder, *lines, sentinel=sentinel)
        self.config = {"nodes": [self.address]}
        self.client = redis.Redis(port=self.port, socket_timeout=10)
        self.client.response_callbacks.clear()

    def __call__(self, *words):
        return self.client.execute_command(*words)


def in_sync(replica):
    return b"master_link_status:up" in replica("INFO", "replication")


class Cluster:
    """Three primaries, and a replica of the first."""

    def __init__(self, start):
        buses = [free_port() for _ in range(4)]
        self.nodes = [start("cluster-enabled yes", f"cluster-port {bus}", "cluster-node-timeout 1500") for bus in buses]
        self.primaries, self.replica = self.nodes[:3], self.nodes[3]
        self.ids = {node: node("CLUSTER", "MYID") for node in self.nodes}
        for number, node in enumerate(self.primaries):
            node("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
            node("CLUSTER", "ADDSLOTSRANGE", number * 16384 // 3, (number + 1) * 16384 // 3 - 1)
        for node, bus in zip(self.nodes[1:], buses[1:]):
            self.nodes[0]("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
        wait_until(lambda: all(b"cluster_state:ok" in node("CLUSTER", "INFO") for node in self.nodes))
        self.replica("CLUSTER", "REPLICATE", self.ids[self.nodes[0]])
        wait_until(lambda: in_sync(self.replica) and all(b"slave" in node("CLUSTER", "NODES") for node in self.nodes))
        self.config = {"nodes": [self.nodes[0].address], "mode": "cluster"}

    def slot_of(self, key):
        return self.primaries[1]("CLUSTER", "KEYSLOT", key)

    def owner(self, slot):
        port = next(primary[1] for first, last, primary, *_ in self.primaries[1]("CLUSTER", "SLOTS")
                    if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def kill_first_primary(self):
        self.primaries[0].close()
        self.primaries[0] = self.replica
        wait_until(lambda: self.owner(0) is self.replica and
                   all(b"cluster_state:ok" in node("CLUSTER", "INFO") for node in self.primaries), 60)

    @contextlib.contextmanager
    def migrating(self, slot):
        """Inside the block, the slot's keys have moved to the next primary and the slot has not."""
        source = self.owner(slot)
        target = self.primaries[(self.primaries.index(source) + 1) % 3]
        target("CLUSTER", "SETSLOT", slot, "IMPORTING", self.ids[source])
        source("CLUSTER", "SETSLOT", slot, "MIGRATING", self.ids[target])
        while keys := source("CLUSTER", "GETKEYSINSLOT", slot, 100):
            source("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "REPLACE", "KEYS", *keys)
        yield
        for node in (target, source):
            node("CLUSTER", "SETSLOT", slot, "NODE", self.ids[target])
