"""A profile made by hand, with figures that arithmetic can check."""

MS = 10**6
MAIN, SOLVE, COPY, READ, SYSCALL, SCHEDULE = range(6)


def running(frames, cycles, instructions=0, thread="solver"):
    return {"thread": thread, "state": "running", "frames": frames, "samples": 1, "counts": [cycles, instructions]}


def profile(name="solve", thread="solver", **more):
    """Of 1000 cycles, `name` has 600 itself, at an IPC of 2. Its thread blocks for 30 ms, and is preempted for 10."""
    functions = [{"name": each, "kind": "user", "object": 0} for each in ("main", name, "memcpy", "read")]
    functions += [{"name": each, "kind": "kernel"} for each in ("vfs_read", "schedule")]
    wait = {"thread": thread, "samples": 1}
    stacks = [
        running([MAIN, SOLVE], 600, 1200, thread),
        running([MAIN, SOLVE, COPY], 150, 75, thread),
        running([MAIN, READ, SYSCALL], 250, 250, thread),
        wait | {"state": "blocked", "frames": [MAIN, READ, SYSCALL, SCHEDULE], "wait_ns": 30 * MS},
        wait | {"state": "runnable", "frames": [MAIN, SOLVE, SCHEDULE], "wait_ns": 10 * MS},
    ]
    slices = [
        {"state": "running", "start_ns": 0, "length_ns": 60 * MS, "cpu": 3},
        {"state": "blocked", "start_ns": 60 * MS, "length_ns": 30 * MS, "stack": 3},
        {"state": "runnable", "start_ns": 90 * MS, "length_ns": 10 * MS, "stack": 4},
    ]
    times = {"running_ns": 60 * MS, "runnable_ns": 10 * MS, "blocked_ns": 30 * MS, "unknown_ns": 0}
    return {
        "schema": "rackgauge.profile/1",
        "status": "ok",
        "host": {"name": "a", "boot_id": "boot-a"},
        "window_s": 0.1,
        "events": [{"name": "cycles"}, {"name": "instructions"}],
        "off_cpu": True,
        "samples": 3,
        "objects": [{"path": "/opt/bin/app"}],
        "functions": functions,
        "stacks": stacks,
        "times": times,
        "threads": [{"pid": 7, "tid": 7, "name": thread, "life_ns": 100 * MS, "slices": slices} | times],
    } | more
