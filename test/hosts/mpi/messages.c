/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 *
 * usage: messages [MAX_SIZE [SMALL_COUNT]]
 *
 * Every rank sends every other rank messages from 0 to MAX_SIZE (4 MiB) bytes,
 * large and small ones mixed, then SMALL_COUNT (500) small ones, all at once.
 * Receives match any tag, so MPI's ordering rule decides which message lands
 * where. The order, the length and every byte are checked.
 */

#include "check.h"

#define GUARD_BYTE 0xa5

/* Neighbours of the sizes at which a packet or a UCP protocol ends. */
static const int edge_sizes[] = {
        4194304, 0,     1,    1048577, 7,    65536, 8,    262143, 64,   65537,
        1183,    8192,  1232, 8193,    1400, 8191,  1441, 32768,  1472, 65535,
        1473,    16385, 0,    8972,    2048, 8973,  255,  131072, 4096, 3};

typedef struct {
    int length;
    uint8_t *sent;
    uint8_t *received; /* One byte longer, for the guard */
} message_t;


static int message_length(int serial, int max_size)
{
    int length = (serial < (int)ARRAY_SIZE(edge_sizes)) ?
                         edge_sizes[serial] :
                         ((serial * 37) % 1500);

    return (length < max_size) ? length : max_size;
}

static void
post_receives(message_t *messages, int count, int from, MPI_Request *requests)
{
    int i;

    for (i = 0; i < count; ++i) {
        MPI_Irecv(messages[i].received, messages[i].length, MPI_BYTE, from,
                  MPI_ANY_TAG, MPI_COMM_WORLD, &requests[i]);
    }
}

static void check_received(const message_t *message, int serial, int from,
                           const MPI_Status *status)
{
    int length;

    MPI_Get_count(status, MPI_BYTE, &length);
    CHECK(status->MPI_TAG == serial, "message %d from %d came in place of %d",
          status->MPI_TAG, from, serial);
    CHECK(length == message->length, "message %d from %d has %d bytes, not %d",
          serial, from, length, message->length);
    CHECK(message->received[length] == GUARD_BYTE,
          "message %d from %d overran its buffer", serial, from);
    pattern_check(message->received, length,
                  pattern_id(from, world_rank(), serial));
}

/* Sends to the rank `distance` ahead and receives from the one as far behind.
 * Odd ranks post their receives late, so that messages arrive unexpected. */
static void exchange(int distance, int count, int max_size)
{
    int rank              = world_rank();
    int to                = (rank + distance) % world_size();
    int from              = (rank + world_size() - distance) % world_size();
    message_t *messages   = checked_calloc(count, sizeof(*messages));
    MPI_Request *requests = checked_calloc(2 * count, sizeof(MPI_Request));
    MPI_Status *statuses  = checked_calloc(2 * count, sizeof(*statuses));
    message_t *message;
    int i;

    for (i = 0; i < count; ++i) {
        message                            = &messages[i];
        message->length                    = message_length(i, max_size);
        message->sent                      = checked_calloc(message->length, 1);
        message->received                  = checked_calloc(message->length, 1);
        message->received[message->length] = GUARD_BYTE;
        pattern_fill(message->sent, message->length, pattern_id(rank, to, i));
    }

    if ((rank % 2) == 0) {
        post_receives(messages, count, from, requests);
    }

    for (i = 0; i < count; ++i) {
        MPI_Isend(messages[i].sent, messages[i].length, MPI_BYTE, to, i,
                  MPI_COMM_WORLD, &requests[count + i]);
    }

    if ((rank % 2) != 0) {
        MPI_Probe(from, count - 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        post_receives(messages, count, from, requests);
    }

    MPI_Waitall(2 * count, requests, statuses);
    for (i = 0; i < count; ++i) {
        check_received(&messages[i], i, from, &statuses[i]);
        free(messages[i].sent);
        free(messages[i].received);
    }

    free(statuses);
    free(requests);
    free(messages);
}

int main(int argc, char **argv)
{
    long max_size    = (argc > 1) ? strtol(argv[1], NULL, 0) : 4194304;
    long small_count = (argc > 2) ? strtol(argv[2], NULL, 0) : 500;
    int distance, duplicate;

    MPI_Init(&argc, &argv);
    CHECK(world_size() > 1, "needs two ranks or more");
    for (distance = 1; distance < world_size(); ++distance) {
        exchange(distance, (int)(ARRAY_SIZE(edge_sizes) + small_count),
                 (int)max_size);
    }

    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &duplicate,
               MPI_STATUS_IGNORE);
    CHECK(!duplicate, "a message arrived twice");
    return finish("messages");
}
