"""Starting programs, and ending them with all that they have started."""

import os
import shutil
import signal

from support import TOOLS, Journey, actor, checks, processes, task, until, windows, worker


class Ending(Journey):
    def test_a_check_that_leaves_a_daemon_passes_and_the_daemon_is_ended(self):
        self.create(worker("a", checks=checks("daemon", self.outside("daemon"), timeoutMs=60000)))
        self.nexus("launch", "r", "a")
        self.act("collect", "a")
        self.assertIn("verification=passed", self.nexus("verify", "r", "a"))
        self.assertFalse(self.is_running("daemon"))

    def test_a_worker_that_times_out_is_ended_and_retried(self):
        self.create(worker("a", "hang-once", self.outside("worker"), deadlineMs=3000, maxAttempts=5))
        self.assertIn("timed out", self.nexus("run", "r"))
        self.assertFalse(self.is_running("worker"))
        self.assertEqual(self.read("work/a/result.txt"), "done")

    def start_hanging_run(self):
        self.create(worker("a", "daemon", self.outside("daemon"), "hang-once", self.outside("worker")))
        run = self.start("nexus", "run", "r")
        self.wait_for("worker")
        self.assertTrue(self.is_running("worker") and self.is_running("daemon"))
        return run

    def wait_until_all_have_ended(self):
        until("they have ended", lambda: not self.is_running("worker") and not self.is_running("daemon"))

    def test_a_killed_run_takes_its_workers_with_it_and_resumes(self):
        self.start_hanging_run().kill()
        self.wait_until_all_have_ended()
        self.nexus("run", "r")
        self.assertEqual(self.read("work/a/result.txt"), "done")

    def test_ctrl_c_stops_a_run_which_then_resumes(self):
        self.create(worker("a", "hang-once", self.outside("worker"), maxAttempts=1))
        self.finish(self.start("actor", "in-console", "interrupt-run", self.outside("worker")), exits=130)
        self.assertFalse(self.is_running("worker"))
        self.nexus("run", "r")

    def test_a_cancelled_worker_is_ended(self):
        run = self.start_hanging_run()
        self.act("cancel", "a", reason="Enough.")
        self.wait_until_all_have_ended()
        self.assertIn("settled. Cancelled: Enough.", self.finish(run, exits=2))

    def test_a_killed_guard_takes_its_workers_with_it(self):
        run = self.start_hanging_run()
        for guard in processes("__guard"):
            os.kill(guard, signal.SIGKILL)
        self.wait_until_all_have_ended()
        self.assertIn("nexus release", self.finish(run, exits=2))


class Following(Journey):
    def test_the_log_is_followed_from_the_worker_to_its_check(self):
        says = lambda word: ["print", f"from {word}", "write", self.outside(word), "", "await", self.outside(f"{word} seen")]
        self.create(worker("a", *says("worker"), checks=checks(*says("check")), deadlineMs=60000))
        run = self.start("nexus", "run", "r", "--no-isolate")
        self.wait_for("worker")
        follower = self.start("nexus", "logs", "r", "a", "--follow")
        for word in "worker", "check":
            # Each program waits until its line has been seen, so a line that comes only at the end is too late.
            self.assertIn(f"from {word}\n", follower.stdout)
            (self.folder / f"{word} seen").touch()
        self.assertNotIn("timed out", self.finish(run))


class Starting(Journey):
    def variables_of_worker(self, **fields):
        execution = {"adapter": "command", **actor("keep-variables", self.outside("variables")), **fields}
        self.create(task("a", execution=execution))
        self.nexus("launch", "r", "a")
        lines = (self.folder / "variables").read_text().splitlines()
        return {name.upper(): value for name, _, value in (line.partition("=") for line in lines)}

    def test_a_program_gets_what_windows_needs_and_no_more(self):
        self.variables["PRIVATE"] = "mine"
        variables = self.variables_of_worker()
        self.assertLessEqual({"PATHEXT", "COMSPEC", "APPDATA", "LOCALAPPDATA", "PROGRAMFILES"}, set(variables))
        self.assertNotIn("PRIVATE", variables)

    def test_the_case_of_a_variable_does_not_matter(self):
        self.variables.update({"Colour": "caller's", "Git_Dir": "caller's", "Size": "caller's"})
        variables = self.variables_of_worker(inheritEnv=True, env={"COLOUR": "plan's", "Path": windows(TOOLS)})
        self.assertEqual([variables.get(name) for name in ("COLOUR", "GIT_DIR", "SIZE")], ["plan's", None, "caller's"])
        self.assertEqual(variables["PATH"], windows(TOOLS))

    def test_npm_is_found_by_its_cmd_and_runs_a_script(self):
        self.write("package.json", '{"scripts": {"test": "actor expect work/a/result.txt"}}')
        npm = {"id": "npm", "command": "npm", "args": ["test", "--", "done"], "timeoutMs": 90000}
        self.create(worker("a", checks=[npm]))
        self.nexus("launch", "r", "a")
        self.act("collect", "a")
        self.nexus("verify", "r", "a")

    def test_notify_may_name_a_cmd(self):
        (TOOLS / "tell.cmd").write_text("@actor keep-input %1\r\n")
        self.create(worker("a"))
        self.nexus("run", "r", "--notify", f"tell {self.outside('told')}")
        self.assertIn('"runId":"r"', (self.folder / "told").read_text())

    def test_sh_is_the_one_that_comes_with_git(self):
        script = {"id": "script", "command": "sh", "args": ["print", "git's shell"]}
        plan = {"id": "r", "tasks": [worker("a", checks=[script])]}
        self.assertIn("Git for Windows", self.nexus("create", "--plan", "-", given=plan, exits=1))
        for program in "cmd/git.exe", "bin/sh.exe":
            (self.folder / "Git" / program).parent.mkdir(parents=True)
            shutil.copy(TOOLS / "actor.exe", self.folder / "Git" / program)
        self.variables["WINEPATH"] = f"{windows(TOOLS)};{self.outside('Git/cmd')}"
        self.nexus("create", "--plan", "-", given=plan)
