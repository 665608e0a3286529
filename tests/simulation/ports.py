"""Port wrappers. Each call is an interleaving point, injects faults and checks invariants."""

from functions.handlers.routing import handle_event
from shared.domain import events
from shared.domain.errors import ConflictError
from shared.domain.records import TaskProgress
from tests.simulation.scheduler import InjectedError, Process, ProcessKilled

MAX_DELIVERY_ATTEMPTS = 5


class SimulatedPort:
    def __init__(self, simulation, delegate=None):
        self._simulation, self._delegate = simulation, delegate
        self._scheduler, self._checker = simulation.scheduler, simulation.checker


class SimulatedStateStore(SimulatedPort):
    """Counts operations as Firestore bills them: per document, and one for an empty query."""

    read_count = write_count = 0

    def get(self, record_type, record_id):
        self._scheduler.before_call("get", record_type.artifact, record_id)
        self.read_count += 1
        return self._delegate.get(record_type, record_id)

    def get_many(self, record_type, ids):
        self._scheduler.before_call("get_many", record_type.artifact)
        self.read_count += len(ids)
        return self._delegate.get_many(record_type, ids)

    def find(self, record_type, limit=None, **filters):
        self._scheduler.before_call("find", record_type.artifact, filters)
        result = self._delegate.find(record_type, limit, **filters)
        self.read_count += len(result) or 1
        return result

    def commit(self, *writes):
        if getattr(writes[0], "record_type", None) is TaskProgress:
            self.write_count += 1  # No rule reads it, so it adds no interleaving.
            return
        self._scheduler.before_call("commit", *writes)
        self.write_count += len(writes)
        self._delegate.commit(*writes)
        self._checker.on_commit(writes)
        self._simulation.on_write(writes)
        self._scheduler.after_effect()


class SimulatedCacheBackend(SimulatedPort):
    def get_many(self, keys):
        self._scheduler.before_call("cache get_many")
        return self._delegate.get_many(keys)

    def put_many(self, entries):
        arrived_at = self._scheduler.time
        try:
            self._scheduler.before_call("cache put_many")
        except InjectedError:
            self._checker.on_cache_write_error()
            raise
        self._delegate.put_many(entries)
        self._checker.on_cache_write(arrived_at)
        self._scheduler.after_effect()


class SimulatedObjectStore(SimulatedPort):
    def stat(self, name):
        self._scheduler.before_call("stat", name)
        return self._delegate.stat(name)

    def walk(self, prefix):
        """A listing is not a snapshot: objects can change during the iteration."""
        self._scheduler.before_call("walk", prefix)
        for listed_object in self._delegate.walk(prefix):
            if result := self.stat(listed_object.name):
                yield result

    def list_children(self, prefix):
        self._scheduler.before_call("children", prefix)
        return self._delegate.list_children(prefix)

    def read(self, name):
        self._scheduler.before_call("read", name)
        self._checker.on_read(name)
        return self._delegate.read(name)

    def read_many(self, names):
        for name in names:
            self._scheduler.before_call("read", name)
            self._checker.on_read(name)
            yield from self._delegate.read_many([name])

    def open(self, name):
        self._scheduler.before_call("open", name)
        self._checker.on_read(name)
        return self._delegate.open(name)

    def delete(self, name, if_generation=None):
        self._scheduler.before_call("delete", name)
        self._delegate.delete(name, if_generation)
        self._scheduler.after_effect()

    def download(self, name, generation, path):
        self._scheduler.before_call("download", name, generation)
        self._checker.on_read(name)
        self._delegate.download(name, generation, path)

    def write(self, name, data, if_generation=None):
        self._scheduler.before_call("write", name)
        self._delegate.write(name, data, if_generation)
        self._checker.on_object_write(name, data)
        self._scheduler.after_effect()

    def get_location(self, name):
        return name


class SimulatedBus(SimulatedPort):
    message_count = 0

    def publish(self, event):
        self._scheduler.before_call("publish", event)
        self.send(event)
        self._scheduler.after_effect()

    def send(self, event):
        """Deliver `event` with injected drops, duplicates and delays."""
        scheduler, data = self._scheduler, events.encode_event(event)
        self._checker.on_publish(event, data)
        self.message_count += 1
        if event.topic == "outcomes" or scheduler.should_inject_fault("drop"):
            return
        event = events.decode_event(
            event.topic, data, f"message-{self.message_count}", scheduler.time
        )
        self._deliver(event, 1, 0)
        while scheduler.should_inject_fault("duplicate"):
            self._deliver(event, 1, 0)

    def _deliver(self, event, attempt, delay):
        scheduler, checker = self._scheduler, self._checker

        def run_process():
            check = checker.prepare_postcondition_check(event)
            handle_event(event, self._simulation.create_platform())
            check()

        def on_exit(error):
            errors = error.exceptions if isinstance(error, ExceptionGroup) else [error]
            if error and not all(
                isinstance(cause, ProcessKilled | InjectedError | ConflictError) for cause in errors
            ):
                raise error
            if error and attempt < MAX_DELIVERY_ATTEMPTS:
                self._deliver(event, attempt + 1, 10 * 2**attempt * scheduler.random.random())

        max_delay_seconds = (
            900 if scheduler.should_inject_fault("delay") else 5 * scheduler.max_call_seconds
        )
        process = Process(f"{event.topic}#{self.message_count}", run_process, on_exit, event=event)
        scheduler.spawn(process, delay + max_delay_seconds * scheduler.random.random())
