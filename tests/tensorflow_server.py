"""Imports TensorFlow once, then forks for each program that it is asked to run. Also valid Python 2."""

import json
import os
import runpy
import signal
import sys
import traceback

import tensorflow as tf

TIME_LIMIT_SECONDS = 180


def run_program(request):
    signal.alarm(TIME_LIMIT_SECONDS)
    os.chdir(request["folder"])
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor, path in ((1, request["stdout"]), (2, request["stderr"])):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
    sys.argv = [str(word) for word in request["argv"]]
    sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
    status = 0
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as stop:
        status = int(bool(stop.code))
    except BaseException:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def serve():
    sys.dont_write_bytecode = True
    answer = tf.__version__
    while True:
        sys.stdout.write(json.dumps(answer) + "\n")
        sys.stdout.flush()
        line = sys.stdin.readline()
        if not line:
            return
        child = os.fork()
        if child == 0:
            run_program(json.loads(line))
        answer = os.waitpid(child, 0)[1]


if __name__ == "__main__":
    serve()
