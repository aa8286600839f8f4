/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_AM_H_
#define RDG_AM_H_

/* Active messages, as records in their stream. */

#include "rx_stream.h"

BEGIN_C_DECLS

/* The message that is being put together */
typedef struct {
    uint8_t *data; /* NULL if there is none */
    uint32_t length;
    uint8_t id;
} rdg_am_reader_t;


/* If the bytes are @a held, it leaves those that the round may not deliver. */
rdg_fault_t rdg_am_read(rdg_conn_t *conn, rdg_bytes_t *bytes, bool held);

void rdg_am_purge(rdg_engine_t *engine, rdg_am_reader_t *reader);

END_C_DECLS

#endif
