/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* Packets that no engine of ours would send, and the limits on a peer. */

#include "fixture.h"

#include <ucs_ext/rdg/ops/rma_initiator.h>

/* The test speaks for a, whose own engine is gone once it has connected. */
class rdg_input : public sim_test {
protected:
    rdg_input();

    template <typename T> static sim_bytes bytes_of(const T &value)
    {
        const auto *start = reinterpret_cast<const uint8_t *>(&value);

        return {start, start + sizeof(value)};
    }

    /* The next packet. @a offset counts from the stream's start. */
    sim_bytes packet(rdg_type_t type, uint32_t offset, const sim_bytes &body);
    sim_bytes knock(uint64_t token, uint32_t offset, size_t length);
    void expect_drop(const sim_bytes &bytes, rdg_counter_t reason);
    void expect_reset(rdg_type_t type, const sim_bytes &body);

    rdg_wire_header_t m_last;
};


rdg_input::rdg_input()
{
    std::vector<sim_bytes> log;

    record(a, log);
    EXPECT_TRUE(wait(net.connect(a, b).check()));
    net.run(RDG_MSEC);
    net.filter  = nullptr;
    net.trusted = false;
    m_last      = header_of(log.back().data());
    a.kill();
}

sim_bytes
rdg_input::packet(rdg_type_t type, uint32_t offset, const sim_bytes &body)
{
    rdg_wire_header_t header = m_last;

    header.kind   = (RDG_WIRE_VERSION << 4) | type;
    header.flags  = 0;
    header.floor  = 0;
    header.length = sizeof(header) + body.size();
    header.offset = RDG_FIRST_OFFSET + offset;
    ++m_last.number;

    sim_bytes bytes = bytes_of(header);
    bytes.insert(bytes.end(), body.begin(), body.end());
    return bytes;
}

/* An opening packet from a peer with this token */
sim_bytes rdg_input::knock(uint64_t token, uint32_t offset, size_t length)
{
    rdg_packet_t open = {};
    sim_bytes bytes(RDG_MAX_HEADER + length);

    open.header.flags   = RDG_FLAG_OPEN;
    open.header.id      = b.config.token;
    open.header.number  = RDG_FIRST_NUMBER + (offset / length);
    open.header.offset  = RDG_FIRST_OFFSET + offset;
    open.exts           = UCS_BIT(RDG_EXT_HELLO);
    open.hello          = {token, token, 1472, 0, RDG_WIRE_VERSION};
    open.payload_length = length;
    bytes.resize(rdg_wire_build(bytes.data(), &open) + length);
    return bytes;
}

void rdg_input::expect_drop(const sim_bytes &bytes, rdg_counter_t reason)
{
    const uint64_t dropped = b.counter(reason);
    const uint64_t sent    = b.counter(RDG_COUNTER_TX_PACKETS);
    const long live        = sim_heap::live;

    b.inject(bytes, a);
    EXPECT_EQ(dropped + 1, b.counter(reason)) << rdg_counter_names[reason];
    EXPECT_EQ(sent, b.counter(RDG_COUNTER_TX_PACKETS));
    EXPECT_EQ(live, sim_heap::live);
    EXPECT_FALSE(b.peer().dead);
}

void rdg_input::expect_reset(rdg_type_t type, const sim_bytes &body)
{
    b.inject(packet(type, 0, body), a);
    EXPECT_TRUE(b.peer().dead);
    EXPECT_EQ(1u, b.counter(RDG_COUNTER_PEERS_FAILED));
    expect_clean_close();
}

TEST_F(rdg_input, every_short_packet_is_dropped)
{
    const sim_bytes whole = knock(5, 0, 10);

    for (auto end = whole.begin(); end != whole.end(); ++end) {
        expect_drop({whole.begin(), end}, RDG_COUNTER_DROP_MALFORMED);
    }
}

TEST_F(rdg_input, malformed_packets_are_dropped)
{
    const std::vector<sim_bytes> extensions = {
            {},
            {RDG_EXT_PATH, 0, 0, 0},
            {RDG_EXT_PATH, 0, 9, 0},
            {RDG_EXT_PATH, 1, 4, 0},
            {RDG_EXT_CRITICAL | 9, 0, 4, 0},
            {RDG_EXT_CHECKSUM, 0, 6, 0, 1, 2},
            {RDG_EXT_HELLO, 0, 8, 0, 1, 2, 3, 4},
            {RDG_EXT_SACK, 0, 8, 0, 2, 0, 2, 0},
            {RDG_EXT_SACK, 0, 12, 0, 4, 0, 6, 0, 1, 0, 2, 0}};
    sim_bytes bytes;

    for (const sim_bytes &extension : extensions) {
        bytes                         = packet(RDG_TYPE_PING, 0, extension);
        header_of(bytes.data()).flags = RDG_FLAG_EXT;
        expect_drop(bytes, RDG_COUNTER_DROP_MALFORMED);
    }

    bytes = packet(RDG_TYPE_LAST, 0, {});
    expect_drop(bytes, RDG_COUNTER_DROP_MALFORMED);
    bytes[0] = 0x20;
    expect_drop(bytes, RDG_COUNTER_DROP_VERSION);

    bytes                         = knock(5, 0, 10);
    header_of(bytes.data()).flags = RDG_FLAG_OPEN;
    expect_drop(bytes, RDG_COUNTER_DROP_MALFORMED);
    header_of(bytes.data()).length = 0;
    expect_drop(bytes, RDG_COUNTER_DROP_MALFORMED);
}

TEST_F(rdg_input, foreign_packets_get_no_memory_and_no_answer)
{
    for (sim_bytes bytes : {knock(5, 0, 10), packet(RDG_TYPE_RESET, 0, {})}) {
        for (unsigned bit = 0; bit < 64; ++bit) {
            header_of(bytes.data()).id ^= UCS_BIT(bit);
            expect_drop(bytes, RDG_COUNTER_DROP_FOREIGN);
            header_of(bytes.data()).id ^= UCS_BIT(bit);
        }
    }
}

TEST_F(rdg_input, packets_outside_the_windows_are_dropped)
{
    sim_bytes bytes = packet(RDG_TYPE_PING, 0, {});

    header_of(bytes.data()).ack += 1;
    expect_drop(bytes, RDG_COUNTER_DROP_STALE);
    header_of(bytes.data()).ack -= 1;
    header_of(bytes.data()).number += 1 << 30;
    expect_drop(bytes, RDG_COUNTER_DROP_STALE);
    header_of(bytes.data()).number += 1 << 31;
    expect_drop(bytes, RDG_COUNTER_DUPLICATES);
    expect_drop(packet(RDG_TYPE_AM, 2 * MIB, {1}), RDG_COUNTER_DROP_STALE);
    expect_drop(packet(RDG_TYPE_REQUEST, 8 * MIB, {1}), RDG_COUNTER_DROP_STALE);
}

TEST_F(rdg_input, a_message_that_is_too_long_ends_the_connection)
{
    expect_reset(RDG_TYPE_AM, bytes_of<uint32_t>((RDG_MAX_AM + 1) << 8));
}

TEST_F(rdg_input, an_unknown_request_ends_the_connection)
{
    expect_reset(RDG_TYPE_REQUEST, bytes_of(rdg_wire_request_t{9}));
}

TEST_F(rdg_input, a_reply_to_nothing_ends_the_connection)
{
    expect_reset(RDG_TYPE_REPLY, bytes_of(rdg_wire_reply_t{RDG_REPLY_DATA}));
}

TEST_F(rdg_input, only_a_peer_whose_data_was_dropped_may_not_resume)
{
    sim_bytes resume = knock(a.config.token, 0, 1);
    sim_node &c      = net.add();
    rdg_packet_t parsed;

    b.inject(packet(RDG_TYPE_REPLY, 0,
                    bytes_of(rdg_wire_reply_t{RDG_REPLY_DATA})),
             a);
    ASSERT_EQ(1u, b.counter(RDG_COUNTER_PEERS_FAILED));
    net.run(100 * RDG_SEC);

    ASSERT_EQ(RDG_PARSE_OK,
              rdg_wire_parse(resume.data(), resume.size(), &parsed));
    parsed.hello.bound = 1;
    rdg_wire_build(resume.data(), &parsed);
    const uint64_t dropped = b.counter(RDG_COUNTER_DROP_STALE);
    b.inject(resume, a);
    EXPECT_EQ(dropped + 1, b.counter(RDG_COUNTER_DROP_STALE));

    /* Its token must not share the hash of a's by chance. */
    while (uint8_t(c.config.token) == uint8_t(a.config.token)) {
        restart(c);
    }
    sim_ep &ep = established(c, b);

    set_loss(1);
    net.run(100 * RDG_SEC);
    ASSERT_EQ(0u, rdg_engine_num_peers(b.engine));
    set_loss(0);
    ep.send(8);
    EXPECT_TRUE(wait(ep.flush()));
}

TEST_F(rdg_input, overlapping_and_tiny_fragments_have_a_limit)
{
    for (size_t size : {1, 9000}) {
        const uint64_t dropped = b.counter(RDG_COUNTER_DROP_MEMORY);
        const auto type        = (size == 1) ? RDG_TYPE_AM : RDG_TYPE_REQUEST;

        for (uint32_t i = 1; i < 8000; ++i) {
            b.inject(packet(type, 2 * i, sim_bytes(size)), a);
        }
        EXPECT_GT(b.counter(RDG_COUNTER_DROP_MEMORY), dropped);
    }

    EXPECT_LT(rdg_engine_memory(b.engine), 17 * MIB);
    expect_clean_close();
}

TEST_F(rdg_input, unanswered_gets_have_a_limit)
{
    sim_region region(b, RDG_MAX_RMA);
    const sim_bytes get = bytes_of(
            rdg_wire_request_t{RDG_REQUEST_GET, 0, 0, 1, RDG_MAX_RMA,
                               region.at(0).key, region.at(0).address});

    for (unsigned i = 0; i < 100; ++i) {
        b.inject(packet(RDG_TYPE_REQUEST, i * get.size(), get), a);
    }
    EXPECT_TRUE(b.peer().dead);
    EXPECT_LE(b.counter(RDG_COUNTER_RMA_SERVED), 13u);
}

TEST_F(rdg_input, unproven_peers_hold_little_and_are_only_echoed)
{
    b.config.max_rx_memory = 4 * MIB;
    restart(b);
    for (uint64_t token = 1; token <= 20; ++token) {
        for (uint32_t i = 0; i < 60; ++i) {
            b.inject(knock(token, i * 9000, 9000), a);
        }
        EXPECT_LT(rdg_engine_memory(b.engine),
                  std::min(token * 300 * KIB, 2 * MIB + (100 * KIB)));
    }

    expect_clean_close();
    EXPECT_EQ(20u * 60, b.counter(RDG_COUNTER_TX_PACKETS));
}

TEST_F(rdg_input, peers_have_a_limit)
{
    b.config.max_peers = 10;
    restart(b);
    for (uint64_t token = 1; token <= 10; ++token) {
        b.inject(knock(token, 0, 10), a);
    }

    expect_drop(knock(11, 0, 10), RDG_COUNTER_DROP_PEER_LIMIT);
    EXPECT_EQ(UCS_ERR_EXCEEDS_LIMIT, net.connect(b, a).error);
    expect_clean_close();
}
