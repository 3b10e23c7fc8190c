# SPDX-License-Identifier: GPL-2.0
"""MariaDB and Redis: servers whose usual work makes few of the calls that latr changes."""

from itertools import batched
from pathlib import Path

from bench.programs.program import WORK_SECONDS, Program, note_peaks, stop_server
from lab.guest import Guest
from lab.initramfs import with_libraries


def value(number: int, version: str) -> str:
    return f"{version}{number:07}" * 25


def write_lines(path: Path, lines: list[str]) -> dict[str, Path]:
    path.write_text("".join(f"{line}\n" for line in lines))
    return {path.name: path}


class MariaDB(Program):
    """Each transaction inserts a row into an InnoDB table, reads it and changes it.

    The server keeps its buffer pool and its threads, and maps no table.
    """

    name = "MariaDB"
    unit = "transactions"
    CLIENTS = 4
    CLIENT = "mariadb --socket=/tmp/mariadb.sock --skip-column-names"

    def files(self, scratch: Path) -> dict[str, Path]:
        files = with_libraries("/usr/sbin/mariadbd", "/usr/bin/mariadb")
        for client in range(self.CLIENTS):
            transactions = [
                f"BEGIN; INSERT INTO t VALUES ({row}, '{value(row, 'a')}'); "
                f"SELECT v FROM t WHERE id = {row}; "
                f"UPDATE t SET v = REPLACE(v, 'a', 'b') WHERE id = {row}; COMMIT;"
                for row in range(client, self.units, self.CLIENTS)
            ]
            files |= write_lines(scratch / f"client-{client}.sql", transactions)
        return files

    def start(self, guest: Guest) -> None:
        """Without accounts to check, the server can begin with an empty directory."""
        guest.run(f"""
            mkdir /mnt/mariadb
            mariadbd --user=root --datadir=/mnt/mariadb --socket=/tmp/mariadb.sock \
                --skip-networking --skip-grant-tables 2>/tmp/mariadb.log &
            echo $! >/tmp/server.pid
            until [ -S /tmp/mariadb.sock ]; do
                kill -0 $! || {{ cat /tmp/mariadb.log; exit 1; }}; sleep 0.1
            done
            {self.CLIENT} -e 'CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, v TEXT)'""")

    def work(self, guest: Guest) -> None:
        script = f"""
            for input in /client-*.sql; do
                {self.CLIENT} d <$input >/tmp$input.out & clients="$clients $!"
            done
            for client in $clients; do wait $client; done"""
        guest.run(script, WORK_SECONDS)

    def finish(self, guest: Guest) -> None:
        note_peaks(guest, "mariadbd")
        rows = range(self.units)
        self.expect_lines(guest, "sort /tmp/client-*.out", (value(row, "a") for row in rows))
        table = f"{self.CLIENT} -e 'SELECT v FROM d.t ORDER BY id'"
        self.expect_lines(guest, table, (value(row, "b") for row in rows))
        stop_server(guest)
        guest.run("rm -r /mnt/mariadb /tmp/mariadb.sock")


class RedisSaving(Program):
    """Every key is overwritten just after BGSAVE has forked the child that saves the old values.

    latr must leave copy-on-write after fork() to the kernel. Only a second running thread would
    need an IPI for it, and Redis executes its commands in one.
    """

    name = "Redis, BGSAVE"
    unit = "writes"
    KEYS_PER_COMMAND = 100
    # In a run of over a minute, a periodic save would replace the snapshot that is to be checked.
    SERVER = """
        redis-server --bind 127.0.0.1 --dir /mnt/redis --save '' --locale-collate C >/dev/null &
        echo $! >/tmp/server.pid
        until redis-cli ping | grep -q PONG; do kill -0 $!; sleep 0.1; done"""

    def files(self, scratch: Path) -> dict[str, Path]:
        keys = range(self.units)
        old, new = ([f"SET {key} {value(key, version)}" for key in keys] for version in "ab")
        batches = batched(map(str, keys), self.KEYS_PER_COMMAND, strict=False)
        reads = [f"MGET {' '.join(batch)}" for batch in batches]
        return {
            **with_libraries("/usr/bin/redis-server", "/usr/bin/redis-cli"),
            **write_lines(scratch / "fill.redis", old),
            **write_lines(scratch / "save.redis", ["BGSAVE", *new]),
            **write_lines(scratch / "read.redis", reads),
        }

    def start(self, guest: Guest) -> None:
        guest.run(f"mkdir /mnt/redis {self.SERVER}; redis-cli --pipe </fill.redis")

    def work(self, guest: Guest) -> None:
        script = """
            redis-cli --pipe </save.redis
            while redis-cli info | grep -q rdb_bgsave_in_progress:1; do sleep 0.2; done"""
        guest.run(script, WORK_SECONDS)

    def expect_then_stop(self, guest: Guest, version: str) -> None:
        values = (value(key, version) for key in range(self.units))
        self.expect_lines(guest, "redis-cli </read.redis", values)
        stop_server(guest)

    def finish(self, guest: Guest) -> None:
        """The server must have the new values, and one that loads the snapshot the old ones."""
        note_peaks(guest, "redis-server")
        self.expect_then_stop(guest, "b")
        guest.run(self.SERVER)
        self.expect_then_stop(guest, "a")
        guest.run("rm -r /mnt/redis")
