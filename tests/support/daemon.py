"""A server in a process of its own, which a test can kill and start again."""

import signal
import subprocess

from tests.support.server import PATIENCE_SECONDS, ROOT, environment, eventually


class Daemon:
    def __init__(self, command, log_file):
        log_file.parent.mkdir(parents=True, exist_ok=True)
        self.process = None
        self._command, self._log_file = command, log_file

    def answers(self):
        raise NotImplementedError

    def start(self):
        def running_and_answering():
            assert self.process.poll() is None, self._log_file.read_text()
            return self.answers()

        with self._log_file.open("ab") as log:
            self.process = subprocess.Popen(self._command, cwd=ROOT, env=environment(), stdout=log, stderr=log)
        try:
            eventually(running_and_answering, every=0.2)
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self, how=signal.SIGKILL):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how)
            self.process.wait(PATIENCE_SECONDS)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
