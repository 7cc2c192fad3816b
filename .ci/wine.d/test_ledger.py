"""The twelve actions, and the locks that they take."""

import json
import os
import signal
import time

from support import Journey, task, until, worker

HOST = {"backend": {"kind": "host", "id": "tester", "sessionId": "1"}}
STATE = ".bmad-plus/nexus"


class Actions(Journey):
    def test_a_host_task_fails_is_retried_and_goes_stale(self):
        self.create(task("a", maxAttempts=3))
        self.nexus("start", "r", "a", "--input", "-", given=HOST)
        self.write("work/a/result.txt", "wrong")
        self.act("record", "a", outcome="completed", summary="Written.")
        self.assertIn("verification=failed", self.nexus("verify", "r", "a", exits=1))

        self.nexus("retry", "r", "a", "--input", "-", given=HOST)
        self.act("cancel", "a", reason="Changed my mind.")
        self.act("reconcile", "a", outcome="cancelled", summary="It stopped.", ownerStopped=True, retrySafe=True)

        self.nexus("retry", "r", "a", "--input", "-", given=HOST)
        self.write("work/a/result.txt", "done")
        self.act("record", "a", outcome="completed", summary="Written.")
        self.nexus("verify", "r", "a")
        self.assertIn("acceptance=accepted", self.nexus("accept", "r", "a"))

        # Windows shows no change time, so this leaves the file's stamp as it was.
        result = self.root / "work/a/result.txt"
        before = result.stat()
        result.write_text("gone")
        os.utime(result, ns=(before.st_atime_ns, before.st_mtime_ns))
        self.assertIn("changed: work/a/result.txt", self.nexus("status", "r"))

    def test_a_worker_is_launched_and_collected(self):
        self.create(worker("a", "print", "héllo"))
        self.nexus("launch", "r", "a")
        self.act("collect", "a")
        self.nexus("verify", "r", "a")
        self.nexus("accept", "r", "a")
        self.assertIn("héllo", self.nexus("logs", "r", "a"))


class Locks(Journey):
    def test_a_lock_from_another_machine_is_recovered(self):
        self.create(task("a"))
        self.write(f"{STATE}/writer.lock", json.dumps({"token": "t", "pid": 1, "hostname": "other", "createdAt": ""}))
        os.utime(self.root / STATE / "writer.lock", (1, 1))
        self.assertIn("writer.lock", self.nexus("start", "r", "a", "--input", "-", given=HOST, exits=1))
        given = {"expectedHash": self.inspect()["lock"]["hash"], "ownerStopped": True, "note": "It is off."}
        self.nexus("recover-lock", "--input", "-", given=given)
        self.nexus("start", "r", "a", "--input", "-", given=HOST)

    def test_a_killed_writer_blocks_nobody(self):
        self.create(task("a"))
        # The writer cannot replace the run's file while this has it open, so it is killed holding the lock.
        holder = self.start("actor", "hold", f"{STATE}/runs/r.json", "hang-once", self.outside("held"))
        self.wait_for("held")
        writer = self.start("nexus", "claim", "r", "a", "--as", "ann")
        until("the writer has the lock", (self.root / STATE / "runs/.incoming").exists)
        writer.send_signal(signal.SIGSTOP)
        self.finish(self.start("actor", "read-unlocked", f"{STATE}/writer.lock"))
        for child in writer, holder:
            child.kill()
            child.wait()
        self.assertTrue((self.root / STATE / "writer.lock").exists())
        self.nexus("claim", "r", "a", "--as", "bob")
        self.assertEqual(len(self.attempts("a")), 1)

    def test_a_writer_waits_for_a_program_that_has_the_run_open(self):
        self.create(task("a"))
        self.start("actor", "hold", f"{STATE}/runs/r.json", "write", self.outside("held"), "", "await", self.outside("go"))
        self.wait_for("held")
        writer = self.start("nexus", "claim", "r", "a", "--as", "ann")
        until("it is writing", lambda: (self.root / STATE / "runs/.incoming").exists() or writer.poll() is not None)
        # Its first try leaves no sign. If this ends too soon, the test only proves less.
        time.sleep(0.3)
        (self.folder / "go").touch()
        self.finish(writer)

    def test_the_leases_of_a_running_worker_can_be_read(self):
        leases = [word for kind in ("owner", "tree") for word in ("read-unlocked", f"{STATE}/live/r/a.{kind}")]
        self.create(worker("a", *leases))
        self.nexus("run", "r", "--no-isolate")

    def test_claims_made_at_once_are_all_recorded(self):
        self.create(*(task(name) for name in "abcd"))
        for claim in [self.start("nexus", "claim", "r", name, "--as", name) for name in "abcd"]:
            self.finish(claim)
        self.assertEqual([len(task["attempts"]) for task in self.inspect()["tasks"]], [1, 1, 1, 1])
