/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "handshake.h"
#include "ack_policy.h"
#include "failure.h"
#include "refusal.h"
#include "reopen.h"


rdg_conn_t *rdg_handshake_find(const rdg_context_t *context, uint64_t token)
{
    rdg_conn_t *conn = NULL;

    /* The peer may be freeing one that we have offered to close. */
    do {
        conn = rdg_conn_by_token(context, token, conn);
    } while ((conn != NULL) && ((conn->state == RDG_CONN_DEAD) ||
                                ((conn->active != NULL) &&
                                 (conn->active->requests.close_number != 0))));
    return conn;
}

rdg_conn_t *rdg_handshake_accept(rdg_context_t *context,
                                 const rdg_packet_t *packet, const void *source)
{
    const rdg_wire_hello_t *hello = &packet->hello;
    rdg_conn_t *conn = NULL, *opening = NULL;
    ucs_status_t status;

    if (!rdg_packet_has(packet, RDG_EXT_HELLO)) {
        rdg_context_count(context, RDG_COUNTER_DROP_MALFORMED, 1);
        return NULL;
    }

    if (rdg_hello_has_key(packet) && (context->config.cipher == NULL)) {
        rdg_context_count(context, RDG_COUNTER_DROP_AUTH, 1);
        rdg_refusal_send(context, packet, source);
        return NULL;
    }

    while ((conn = rdg_conn_by_token(context, hello->token, conn))) {
        if (conn->peer_id == hello->id) {
            return conn;
        }
        if (conn->state == RDG_CONN_OPENING) {
            opening = conn;
        }
    }

    /* A bound peer is asking whether we still know it. To say no would let it
     * go on as if all that we acknowledged had been delivered. */
    if ((packet->header.kind >= RDG_TYPE_CLOSE) ||
        (hello->bound &&
         rdg_failure_may_have_lost_data(context, hello->token))) {
        rdg_context_count(context, RDG_COUNTER_DROP_STALE, 1);
        return NULL;
    }

    if (opening != NULL) {
        return opening;
    }

    status = rdg_conn_create(context, source, hello->token, &conn);
    if (status != UCS_OK) {
        rdg_context_count(context,
                          (status == UCS_ERR_NO_MEMORY) ?
                                  RDG_COUNTER_DROP_MEMORY :
                                  RDG_COUNTER_DROP_PEER_LIMIT,
                          1);
        return NULL;
    }

    if (conn->keys != NULL) {
        conn->keys->accepted = true;
    }

    rdg_conn_set_idle_timer(conn);
    return conn;
}

void rdg_handshake_redirect(rdg_conn_t *conn, const void *address)
{
    rdg_peer_t peer;

    if ((conn->keys != NULL) && conn->keys->accepted &&
        (conn->state == RDG_CONN_OPENING) && !rdg_conn_has_eps(conn) &&
        !rdg_peer_is_at(&conn->path.peer, address)) {
        peer = rdg_peer_at(address);
        rdg_path_set_peer(&conn->path, &conn->context->port, &peer);
    }
}

static void rdg_handshake_bind(rdg_conn_t *conn, const rdg_wire_hello_t *hello)
{
    conn->state    = RDG_CONN_BOUND;
    conn->features = hello->features & conn->context->config.features;
    rdg_pmtu_limit(&conn->path.pmtu, hello->max_packet);
    rdg_conn_set_idle_timer(conn);
}

static rdg_handshake_result_t rdg_handshake_establish(rdg_conn_t *conn)
{
    const rdg_active_t *active = conn->active;

    conn->state = RDG_CONN_ESTABLISHED;
    if ((active->tracker.next != RDG_FIRST_NUMBER) ||
        (active->tracker.num_ranges > 0)) {
        rdg_ack_request(conn, RDG_ACK_NOW);
    }

    if (rdg_rx_is_readable(&active->rx[RDG_TYPE_AM])) {
        rdg_conn_queue_delivery(conn);
    }

    /* With keys, the data has waited for this. */
    if ((conn->keys != NULL) && (rdg_conn_unsent(conn) > 0)) {
        rdg_conn_schedule_send(conn);
    }
    return RDG_HANDSHAKE_ESTABLISHED;
}

rdg_handshake_result_t
rdg_handshake_input(rdg_conn_t *conn, const rdg_packet_t *packet)
{
    const bool by_id = !(packet->header.flags & RDG_FLAG_OPEN);

    UCSX_ASSERT(conn->state != RDG_CONN_DEAD);

    /* Only a peer that knows us to be bound leaves the hello out. */
    if (!rdg_packet_has(packet, RDG_EXT_HELLO)) {
        if (conn->state == RDG_CONN_BOUND) {
            return rdg_handshake_establish(conn);
        }
        return (conn->state == RDG_CONN_ESTABLISHED) ? RDG_HANDSHAKE_OURS :
                                                       RDG_HANDSHAKE_STALE;
    }

    if (packet->hello.id != conn->peer_id) {
        if (conn->state != RDG_CONN_OPENING) {
            return (by_id && (packet->header.kind == RDG_TYPE_ACK) &&
                    rdg_reopen_is_possible(conn)) ?
                           RDG_HANDSHAKE_FORGOTTEN :
                           RDG_HANDSHAKE_STALE;
        }
        rdg_conn_reset_rx(conn);
        conn->peer_id = packet->hello.id;
        if (conn->keys != NULL) {
            rdg_keys_adopt_peer(conn->keys);
        }
    }

    rdg_ack_request(conn, RDG_ACK_NOW);
    if (by_id && (conn->state == RDG_CONN_OPENING)) {
        rdg_handshake_bind(conn, &packet->hello);
    }

    return (by_id && packet->hello.bound && (conn->state == RDG_CONN_BOUND)) ?
                   rdg_handshake_establish(conn) :
                   RDG_HANDSHAKE_OURS;
}
