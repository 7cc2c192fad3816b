"""Private trees, and the commands that people use on a run."""

import json
import stat

from support import Journey, actor, checks, task, windows, worker


class Trees(Journey):
    def test_private_work_is_merged_published_shown_and_undone(self):
        self.write("notes.txt", "one\r\ntwo\r\nthree\r\nfour\r\nfive\r\n")
        self.write("work/a/old/gone.txt", "old")
        both_began = lambda own, other: ["keep-folder", self.outside(own), "await", self.outside(other)]
        shared = {"shared": ["notes.txt"]}
        self.create(
            worker("a", *both_began("a", "b"), "replace", "notes.txt", "one", "ONE", "delete", "work/a/old/gone.txt", **shared),
            worker("b", *both_began("b", "a"), "replace", "notes.txt", "five", "FIVE", **shared),
            worker("c", "expect", "work/a/result.txt", "done", "write", "stray.txt", "", dependsOn=["a", "b"]),
            worker("bad", checks=checks("expect", "work/bad/result.txt", "perfect"), maxAttempts=1),
        )
        self.nexus("run", "r", "--isolate", exits=1)
        self.assertNotIn(windows(self.root), (self.folder / "a").read_text())
        self.assertEqual(self.read("notes.txt"), "ONE\r\ntwo\r\nthree\r\nfour\r\nFIVE\r\n")
        found = {str(path.relative_to(self.root)) for path in self.root.rglob("*") if path.is_file()}
        results = {f"work/{name}/result.txt" for name in "abc"}
        self.assertEqual({path for path in found if not path.startswith(".bmad-plus")}, {"notes.txt", *results})

        self.assertIn("+ONE", self.nexus("diff", "r", "a"))
        self.assertIn("does not say perfect", self.nexus("status", "r", "bad"))
        self.nexus("undo", "r")
        self.assertEqual(self.read("notes.txt"), "one\r\ntwo\r\nthree\r\nfour\r\nfive\r\n")
        self.assertEqual(self.read("work/a/old/gone.txt"), "old")

    def test_read_only_files_are_published_and_cleared_from_a_tree(self):
        leave = ["write", "work/a/kept", "a", "protect", "work/a/kept", "write", "junk/file", "", "protect", "junk/file"]
        self.create(worker("a", *leave, "write", "loose", "", "protect", "loose"), worker("b", dependsOn=["a"]))
        self.nexus("run", "r", "--isolate")
        self.assertFalse((self.root / "work/a/kept").stat().st_mode & stat.S_IWUSR)
        self.assertEqual(sorted(path.name for path in (self.root / "work/a").iterdir()), ["kept", "result.txt"])
        self.nexus("undo", "r")
        self.assertFalse((self.root / "work/a/kept").exists())

    def test_every_spelling_of_the_project_leads_to_the_tree(self):
        path = windows(self.root)
        spellings = [path, path.replace("\\", "/"), path.replace("\\", "\\\\"), path.replace("C:", "c:")]
        self.write(".gitignore", ".env\n")
        self.write(".env", "\n".join(spellings))
        writes = [word for number, folder in enumerate(spellings) for word in ("write", f"{folder}/stray{number}", "")]
        state = f"{path}\\.bmad-plus\\nexus\\runs\\r.json"
        self.create(worker("a", *writes, "expect", ".env", "slots", "expect", state, "sha256"))
        self.nexus("run", "r", "--isolate", "-d", "\\\\?\\" + path)
        self.assertEqual(list(self.root.glob("stray*")), [])

    def test_a_claim_is_worked_on_in_private_and_handed_in(self):
        self.create(task("a"))
        claim = json.loads(self.nexus("claim", "r", "a", "--as", "ann", "--private", "--json"))
        self.finish(self.start("actor", "write", claim["directory"] + "\\work\\a\\result.txt", "done"))
        self.assertFalse((self.root / "work").exists())
        self.nexus("done", "r", "a", "--attempt", claim["attemptId"])
        self.assertEqual(self.read("work/a/result.txt"), "done")
        self.assertIn("work/a/result.txt", self.nexus("report", "r"))


class Words(Journey):
    def test_a_backslash_in_a_command_is_part_of_a_path(self):
        self.nexus("init", "--check", r'actor expect src\lib.txt "a b"')
        self.assertIn(r'"src\\lib.txt"', self.read("nexus-plan.json"))

    def test_a_suggested_command_is_quoted_for_cmd(self):
        self.create(worker("a"))
        self.root, project = self.folder, windows(self.root)
        self.assertIn(f'-d "{project}"', self.nexus("status", "r", "-d", project))
