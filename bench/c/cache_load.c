// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: cache_load MIB REQUESTS
 *
 * Load the memcached on this machine's loopback. With 0 requests, store MIB of
 * items. Otherwise send nine gets for each set, on four connections, check every
 * value, and print the time for each request and its 99th percentile.
 */
#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../../tests/c/program.h"

#define PORT		11211
#define CONNECTIONS	4
#define VALUE_SIZE	4000
#define MESSAGE_SIZE	(VALUE_SIZE + 64)

static long items, requests;
static double *latencies;

static int connect_to_server(void)
{
	struct sockaddr_in address = { AF_INET, htons(PORT), { htonl(INADDR_LOOPBACK) }, {} };
	int server = socket(AF_INET, SOCK_STREAM, 0);

	for (int tries = 0; connect(server, (struct sockaddr *)&address, sizeof(address)); tries++) {
		if (tries == 200)
			err(1, "memcached");
		usleep(50000);
	}
	return server;
}

/* A header, the value that belongs to @key, and a trailer. */
static size_t with_value(char *message, const char *header, long key, const char *trailer)
{
	int length = sprintf(message, header, key, VALUE_SIZE);

	memset(message + length, 'a' + key % 26, VALUE_SIZE);
	memcpy(message + length, &key, sizeof(key));
	return stpcpy(message + length + VALUE_SIZE, trailer) - message;
}

static void exchange(int server, const char *request, size_t length, const char *answer,
		     size_t answer_length)
{
	char got[MESSAGE_SIZE];

	if (write(server, request, length) != (ssize_t)length)
		err(1, "write");
	for (size_t done = 0; done < answer_length; done += length) {
		ssize_t result = read(server, got, answer_length - done);

		length = result;
		if (result <= 0 || memcmp(got, answer + done, length))
			errx(1, "wrong answer to %.16s", request);
	}
}

static void set(int server, long key)
{
	char request[MESSAGE_SIZE];

	exchange(server, request, with_value(request, "set %ld 0 0 %d\r\n", key, "\r\n"),
		 "STORED\r\n", 8);
}

static void get(int server, long key)
{
	char request[32], answer[MESSAGE_SIZE];

	exchange(server, request, sprintf(request, "get %ld\r\n", key),
		 answer, with_value(answer, "VALUE %ld 0 %d\r\n", key, "\r\nEND\r\n"));
}

static void *send_requests(void *argument)
{
	/* The keys of the last run would all be in memory. */
	unsigned int seed = getpid() * CONNECTIONS + (long)argument;
	int server = connect_to_server();

	for (long key = (long)argument; !requests && key < items; key += CONNECTIONS)
		set(server, key);
	for (long i = (long)argument; i < requests; i += CONNECTIONS) {
		double start = now();

		(rand_r(&seed) % 10 ? get : set)(server, rand_r(&seed) % items);
		latencies[i] = now() - start;
	}
	return NULL;
}

static int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
	pthread_t threads[CONNECTIONS];
	double start = now();

	if (argc != 3)
		errx(2, "usage: cache_load MIB REQUESTS");
	items = (atol(argv[1]) << 20) / 4096;
	requests = atol(argv[2]);
	latencies = calloc(requests + 1, sizeof(*latencies));
	for (long i = 0; i < CONNECTIONS; i++)
		if (pthread_create(&threads[i], NULL, send_requests, (void *)i))
			errx(1, "cannot start a thread");
	for (int i = 0; i < CONNECTIONS; i++)
		pthread_join(threads[i], NULL);
	if (requests) {
		printf("ns=%.0f ", (now() - start) / requests);
		qsort(latencies, requests, sizeof(*latencies), ascending);
		printf("p99_ms=%.3f\n", latencies[requests * 99 / 100] / 1e6);
	}
	return 0;
}
