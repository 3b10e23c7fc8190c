// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: lookups DIRECTORY RECORDS [LOOKUPS]
 *
 * Fill an LMDB database with RECORDS of 1 KiB, or else read it as YCSB-C does,
 * but with uniform keys: a thread for each CPU makes LOOKUPS, and checks each answer.
 */
#include <endian.h>
#include <err.h>
#include <lmdb.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define RECORD 1024

static MDB_env *environment;
static long records, lookups;

static void must(int error)
{
	if (error)
		errx(1, "%s", mdb_strerror(error));
}

static MDB_txn *begin(unsigned int flags, MDB_dbi *database)
{
	MDB_txn *transaction;

	must(mdb_txn_begin(environment, NULL, flags, &transaction));
	must(mdb_dbi_open(transaction, NULL, 0, database));
	return transaction;
}

static void fill(void)
{
	uint32_t record[RECORD / sizeof(uint32_t)] = {};
	MDB_val key = { sizeof(*record), record }, value = { RECORD, record };
	MDB_dbi database;
	MDB_txn *transaction = begin(0, &database);

	for (long number = 0; number < records; number++) {
		*record = htobe32(number);
		must(mdb_put(transaction, database, &key, &value, MDB_APPEND));
	}
	must(mdb_txn_commit(transaction));
}

static void *look_up(void *argument)
{
	unsigned int seed = (long)argument;
	MDB_dbi database;
	MDB_txn *transaction = begin(MDB_RDONLY, &database);

	for (long done = 0; done < lookups; done++) {
		uint32_t number = htobe32(rand_r(&seed) % records);
		MDB_val key = { sizeof(number), &number }, value;

		must(mdb_get(transaction, database, &key, &value));
		if (value.mv_size != RECORD || memcmp(value.mv_data, &number, sizeof(number)))
			errx(1, "record %u reads wrong", be32toh(number));
	}
	mdb_txn_abort(transaction);
	return NULL;
}

static void look_up_everywhere(void)
{
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	pthread_t *threads = calloc(cpus, sizeof(*threads));
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (long i = 0; i < cpus; i++)
		must(pthread_create(&threads[i], NULL, look_up, (void *)i));
	for (long i = 0; i < cpus; i++)
		pthread_join(threads[i], NULL);
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("lookups=%ld ns=%.0f\n", cpus * lookups,
	       (end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec));
}

int main(int argc, char **argv)
{
	if (argc < 3 || argc > 4 || atol(argv[2]) < 1)
		errx(2, "usage: lookups DIRECTORY RECORDS [LOOKUPS]");
	records = atol(argv[2]);
	lookups = argc == 4 ? atol(argv[3]) : 0;

	must(mdb_env_create(&environment));
	must(mdb_env_set_mapsize(environment, 1UL << 30));
	must(mdb_env_open(environment, argv[1], MDB_NORDAHEAD | (lookups ? MDB_RDONLY : 0), 0600));
	if (lookups)
		look_up_everywhere();
	else
		fill();
	mdb_env_close(environment);
	return 0;
}
