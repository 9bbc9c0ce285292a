"""Inputs that would outgrow the host's memory are refused with a place and a remedy."""

import os
import resource
import subprocess
import unittest

from harness import CC, Case


@unittest.skipIf(any("-fsanitize" in word for word in CC),
                 "ASan reserves more address space than the cap")
class Capped(Case):
    def capped(self, *arguments, status=2, **options):
        """The messages of a command under a cap that is small, so that it is soon reached."""
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (192 << 20, 192 << 20))

        return self.mmusim(*arguments, status=status, preexec_fn=cap, **options).stderr


class Traces(Capped):
    def run_trace(self, text, *options, status=2):
        return self.capped("run", self.write("t.trace", text.replace(";", "\n")), *options,
                           status=status)

    def test_whatever_grows_is_counted(self):
        forever = "repeat 1e9 as i;"
        flushes = "touch a 0 1 write;dontneed a 0 1;" * 1000
        for text, line, remedy in [
                (forever + "post a[i];end", 2, "name fewer"),
                (forever + "post a[i * 4294967296] quietly;end", 2, "name fewer"),
                (forever + "barrier a[i] 1;end", 2, "name fewer"),
                ("mmap a 1 private;" + forever + "munmap a[i] 0 1 try;end", 3, "name fewer"),
                (forever + "mmap a 1 shared file f[i];munmap a 0 1;end", "[23]", "fewer"),
                ("mmap a 8 private;batch;repeat 1e9;free a 0 1;end;end", 4, "batch sooner"),
                ("mmap a 1TiB private;" + forever + "munmap a (2 * i) 1;end", 3, "split"),
                ("mmap a 1 private;repeat 1e5 as i;munmap a[i] 0 1 try;end;"
                 "processes 1000;barrier b 1000;end", 5, "name fewer"),
                (f"threads 900;mmap b[thread] 1 private;repeat 1;"
                 f"{flushes.replace(' a ', ' b[thread] ')}end;barrier c 900;end",
                 r"\d+", "shorter loop"),
                ("threads 3000;barrier b 3001;end;" + forever + "post a[i];end", 5, "name fewer"),
                ("repeat 3e5 as i;post a[i];end;threads 3000;barrier b 3001;end", 4, "threads"),
                ("mmap a 1TiB private;memory_limit 1MiB;" + forever + "touch a i 1 write;end",
                 4, ""),
                ("".join(f"post a{i};" for i in range(300000)), r"\d+", "fewer names")]:
            with self.subTest(text[:70]):
                self.assertRegex(self.run_trace(text),
                                 rf"t\.trace:{line}: .*more memory than.*{remedy}")

    def test_one_touch_that_is_too_large_is_refused_before_it_begins(self):
        """Had it begun, the bound would have ended it."""
        for access in ("read", "write"):
            self.assertRegex(
                self.run_trace(f"mmap a 8TiB private;touch a 0 8TiB {access}",
                               "--set=run.max_events=10"),
                r"t\.trace:2: .*more memory than.*touch fewer")

    def test_what_fits_is_not_refused(self):
        """A million pages at once would pass the budget, and none of these holds so many."""
        vast = "mmap a 8TiB private;"
        walk = "repeat 1000 as i;touch a i*1000 1000 write;"
        for text, *options in [
                [vast + walk + "dontneed a i*1000 1000;end"],
                [vast + walk + "pageout a i*1000 1000;end"],
                [vast + walk + "mmap a 1000 private within i*1000;end"],
                [vast + walk + "if i == 99;exit;end;end"],
                [vast + walk + "if i == 99;memory_limit 1e5;end;end"],
                [vast + walk + "end", "--set=run.max_events=1e5"],
                [vast + walk + "end", "--set=run.max_time=200ms"],
                [vast + "threads 1;sleep 200ms;exit;end;" + walk + "end"],
                [vast + "threads 1;repeat 99;sleep 100ms;mmap a 1e6 private within 0 try;end;end;"
                 + walk + "end"],
                [vast + "repeat for 200ms as i;touch a i 1 write;end"],
                [vast + "repeat 1000;touch a 0 1000 write;end"],
                [vast + "repeat 1e5 as i;touch a i*512 1 read;end", "--set=kernel.thp=always"],
                ["mmap a 8TiB private r;" + walk.replace("write", "write try") + "end"],
                ["repeat 700 as i;mmap a[i] 1000 shared file f;touch a[i] 0 1000 write;end"],
                ["repeat 4e4 as i;mmap a[i] 1 private anywhere;touch a[i] 0 1 read;"
                 "mmap b 512 private anywhere;munmap b 0 512;end"],
                ["repeat 2e4 as i;mmap b 1 private;touch b 0 1 write;mmap a[i] 1 private anywhere;"
                 "touch a[i] 0 1 write;munmap b 0 1;end"],
                ["memory_limit 4MiB;" + vast + "touch a 0 12e5 write;touch a 2e6 3e6 read"],
                ["threads 8;repeat 2e4;compute 1us;end;mmap a 512MiB private anywhere;sleep 9ms;"
                 "touch a 0 512MiB write;end"],
                [vast + "threads 2;if thread;repeat 99;sleep 100ms;dontneed a 0 8TiB;end;else;"
                 + walk + "end;end;end"],
                [vast + "threads 1;repeat 1000 as i;wait p;dontneed a i*1000 1000;post q;end;end;"
                 + walk + "post p;wait q;end"],
                ["threads 4;sleep thread * 9s;mmap a[thread] 1GiB private;"
                 "touch a[thread] 0 1GiB write;munmap a[thread] 0 1GiB;end"]]:
            with self.subTest(text, options=options):
                self.assertNotIn("more memory", self.run_trace(text, *options, status=0))

    def test_what_is_given_back_is_not_counted(self):
        names = "repeat 1e4 as i;munmap a[i] 0 1 try;end;"
        for text in ["repeat 1e6 as i;post a[i] quietly;wait a[i] quietly;end",
                     f"mmap a 1 private;{names}repeat 100;fork_exit;end",
                     f"repeat 100;mmap a 1 private;{names}exec;end",
                     "mmap a 1 private;repeat 200;threads 1;batch;repeat 1e4;free a 0 1;end;end;"
                     "end;join;end"]:
            with self.subTest(text):
                self.assertNotIn("more memory", self.run_trace(text, status=0))


class Readers(Capped):
    COMMANDS = [["run"], ["run", "--workload"], ["run", "--workload=first-touch", "--machine"],
                ["run", "--workload=first-touch", "--kernel"], ["plot"], ["merge"], ["import"],
                ["run", "--workload=first-touch", "--expect"], ["validate"]]

    def test_zeros(self):
        os.truncate(self.dir / self.write("huge", ""), 1 << 40)
        for command in self.COMMANDS:
            for name in ("/dev/zero", "huge"):
                with self.subTest(command=command, name=name):
                    self.assertIn(name, self.capped(*command, name))

    def test_endless_text(self):
        for command in self.COMMANDS:
            for source in ("yes a,b", r"tr '\0' y </dev/zero", r"printf '\377\376'; exec yes"):
                with self.subTest(command=command, source=source), subprocess.Popen(
                        source, shell=True, stdout=subprocess.PIPE) as writer:
                    self.assertIn("/dev/stdin",
                                  self.capped(*command, "/dev/stdin", stdin=writer.stdout))

    def test_text_that_swells_when_it_is_parsed(self):
        runs = '{"runs": [{"variant": "a", "cpus": [%s{}]}]}'
        for command, text, fragment in [
                (["plot"], "a,b\n" * 1000000, "more memory"),
                (["plot"], "a,b\n" + "\n" * 5000000, "limit of 5000000 lines"),
                (["merge"], "\n" * 5000001, "limit of 5000000 lines"),
                (["plot"], "a," * 4000000, "cells in a row"),
                (["run"], runs % ("{}," * 2000000), "more memory"),
                (["plot", "--x=cpu", "--y=ipis"], runs % ("{}," * 200000), "more memory")]:
            with self.subTest(command=command, text=text[:20]):
                self.assertRegex(self.capped(*command, self.write("f", text)), f"f:.*{fragment}")

    def test_a_long_trace_reads_the_same_however_it_was_saved(self):
        text = "op\n" + "# A long trace is read in place.\n" * 40000 + "op\n"
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            self.write("t.trace", text.replace("\n", "\r\n").encode(encoding))
            self.assertEqual(self.metrics("t.trace")["ops"], 2)

    def test_only_a_result_may_be_longer_than_yaml(self):
        self.assertIn("1024 KiB", self.capped("run", self.write("e", "a: 1\n" * 8000000)))
        result = self.mmusim("run", "--workload=first-touch", "--format=json").stdout
        for encoding in ("utf-8-sig", "utf-16"):
            self.write("r", ("\r\n" + result + " " * (2 << 20)).encode(encoding))
            self.assertEqual(self.metrics("r"), self.metrics("--workload=first-touch"))
