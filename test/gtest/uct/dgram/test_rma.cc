/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "fixture.h"

#include <uct/api/v2/uct_v2.h>

namespace {

constexpr size_t PAGE = 4096;
constexpr size_t MIB  = 1 << 20;

enum operation {
    PUT_SHORT,
    PUT_ZCOPY,
    GET,
    POST,
    FETCH
};


class dgram_rma : public dgram {
protected:
    void SetUp() override
    {
        dgram::SetUp();
        m_target    = &new_node();
        m_initiator = &new_node();
        m_bystander = link(*m_initiator, *m_target);
    }

    ucs_status_t start(uct_ep_h ep, operation op, remote at, completion &done)
    {
        switch (op) {
        case PUT_SHORT:
            return uct_ep_put_short(ep, "12345678", 8, at.address, at.key);
        case PUT_ZCOPY:
            return put(ep, m_buffer, at, done);
        case GET:
            return get(ep, m_buffer, at, done);
        case POST:
            return uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 1, at.address,
                                        at.key);
        default:
            return fetch_add(ep, at, &m_old, done);
        }
    }

    /* It touches no memory, fails its own endpoint once, and no other. */
    void expect_refusal(operation op, remote at, const region &memory,
                        const std::string &cause)
    {
        const std::string content = memory.bytes(), buffer = m_buffer;
        uct_ep_h ep = m_initiator->connect(m_target->address);
        completion done;

        SCOPED_TRACE("operation " + std::to_string(op));
        const ucs_status_t status = start(ep, op, at, done);
        ASSERT_FALSE(UCS_STATUS_IS_ERR(status));
        EXPECT_NE(UCS_OK, flush(ep));
        wait([&] { return !m_initiator->failures.empty(); });
        EXPECT_EQ((status == UCS_INPROGRESS) ? 1 : 0, done.calls);
        EXPECT_TRUE((done.calls == 0) || UCS_STATUS_IS_ERR(done.status));
        EXPECT_EQ(UCS_ERR_CONNECTION_RESET, send(ep, "too late"));

        expect_service(m_bystander, *m_target);
        EXPECT_EQ(1u, m_initiator->failures.size());
        EXPECT_EQ(1u, m_initiator->failures.count(ep));
        EXPECT_TRUE(m_target->failures.empty());
        EXPECT_TRUE((content == memory.bytes()) && (buffer == m_buffer));
        EXPECT_GT(logged(cause), 0u);
        m_initiator->failures.clear();
        m_initiator->destroy(ep);
    }

    void expect_success(operation op, remote at)
    {
        completion done;

        EXPECT_FALSE(UCS_STATUS_IS_ERR(start(m_bystander, op, at, done)));
        EXPECT_EQ(UCS_OK, flush(m_bystander)) << "operation " << op;
    }

    /* Put, get and atomics on a target that makes no progress */
    void expect_passive_service()
    {
        region &memory         = new_region(*m_target, MIB);
        const std::string data = pattern(MIB, 5);
        std::string copy(MIB, 0);
        completion written, read, added;
        uint64_t first;

        uct_ep_h ep = m_initiator->connect(m_target->address);
        ASSERT_EQ(UCS_INPROGRESS, put(ep, data, memory.at, written));
        EXPECT_EQ(UCS_OK, wait(written));
        EXPECT_TRUE(data == memory.bytes());

        ASSERT_EQ(UCS_INPROGRESS, get(ep, copy, memory.at, read));
        ASSERT_EQ(UCS_INPROGRESS, fetch_add(ep, memory.at + 8, &m_old, added));
        EXPECT_EQ(UCS_OK, wait(added));
        EXPECT_EQ(UCS_OK, wait(read));
        EXPECT_TRUE(data.substr(16) == copy.substr(16));
        memcpy(&first, &data[8], sizeof(first));
        EXPECT_EQ(first, m_old);
        EXPECT_EQ(first + 1, reinterpret_cast<uint64_t *>(memory.data)[1]);
    }

    node *m_target = nullptr, *m_initiator = nullptr;
    uct_ep_h m_bystander = nullptr;
    std::string m_buffer = pattern(8 * PAGE, 1);
    uint64_t m_old       = 0;
};

const operation all_operations[] = {PUT_SHORT, PUT_ZCOPY, GET, POST, FETCH};

} // namespace


TEST_P(dgram_rma, wrong_key)
{
    const region &memory = new_region(*m_target, 16 * PAGE);
    const region &ours   = new_region(*m_initiator, 16 * PAGE);

    for (operation op : all_operations) {
        for (uct_rkey_t key : {memory.at.key ^ 1, ours.at.key, uct_rkey_t(0)}) {
            expect_refusal(op, {memory.at.address, key}, memory,
                           "the key is wrong");
        }
    }
}

TEST_P(dgram_rma, stale_key)
{
    region &memory = new_region(*m_target, 16 * PAGE);

    memory.deregister();
    ASSERT_EQ(UCS_OK, uct_md_mem_reg(m_target->md, memory.data, memory.length,
                                     UCT_MD_MEM_ACCESS_ALL, &memory.memh));
    for (operation op : all_operations) {
        expect_refusal(op, memory.at, memory, "no longer registered");
    }
}

TEST_P(dgram_rma, range)
{
    const region &memory = new_region(*m_target, 16 * PAGE);
    const char *cause    = "outside the registered range";

    for (operation op : all_operations) {
        const size_t size = ((op == PUT_ZCOPY) || (op == GET)) ? 8 * PAGE : 8;
        const remote last = memory.at + (memory.length - size);

        expect_success(op, last);
        expect_refusal(op, last + (((op == POST) || (op == FETCH)) ? 8 : 1),
                       memory, cause);
        expect_refusal(op, memory.at + -8, memory, cause);
        expect_refusal(op, {UINT64_MAX - 7, memory.at.key}, memory, cause);
    }
}

TEST_P(dgram_rma, access_rights)
{
    const unsigned needs[] = {
            UCT_MD_MEM_ACCESS_REMOTE_PUT, UCT_MD_MEM_ACCESS_REMOTE_PUT,
            UCT_MD_MEM_ACCESS_REMOTE_GET, UCT_MD_MEM_ACCESS_REMOTE_ATOMIC,
            UCT_MD_MEM_ACCESS_REMOTE_ATOMIC};

    for (operation op : all_operations) {
        const region &closed = new_region(*m_target, 8 * PAGE,
                                          UCT_MD_MEM_ACCESS_ALL & ~needs[op]);

        expect_refusal(op, closed.at, closed, "does not allow it");
        expect_success(op, new_region(*m_target, 8 * PAGE, needs[op]).at);
    }
}

TEST_P(dgram_rma, alignment)
{
    const region &memory = new_region(*m_target, PAGE);

    expect_refusal(POST, memory.at + 4, memory, "not aligned");
    expect_refusal(FETCH, memory.at + 1, memory, "not aligned");
}

TEST_P(dgram_rma, nothing_follows_a_refusal)
{
    const region &memory = new_region(*m_target, PAGE);
    uct_ep_h ep          = link(*m_initiator, *m_target);
    const remote good    = memory.at;

    ASSERT_EQ(UCS_OK, uct_ep_put_short(ep, "data", 4, good.address, 0));
    ASSERT_EQ(UCS_OK, uct_ep_put_short(ep, "flag", 4, good.address, good.key));
    EXPECT_EQ(UCS_ERR_CONNECTION_RESET,
              retry([&] { return send(ep, "the data is there"); }));
    run_for(0.01);
    EXPECT_TRUE(m_target->messages.empty());
    EXPECT_TRUE(std::string(PAGE, 0) == memory.bytes());
}

/* The reply is under way, and must be sent again after the memory has gone. */
TEST_P(dgram_rma, deregistration_during_a_get)
{
    const std::string content = pattern(MIB, 2);
    region &memory            = new_region(*m_target, MIB);
    std::string copy(MIB, 0);
    completion done;

    memory.fill(content);
    m_initiator->sockets.deafen();
    ASSERT_EQ(UCS_INPROGRESS, get(m_bystander, copy, memory.at, done));
    run_for(0.02);
    memory.deregister();
    memory.forbid();
    m_initiator->sockets.deafen(false);
    EXPECT_EQ(UCS_OK, wait(done));
    EXPECT_TRUE(content == copy);
}

TEST_P(dgram_rma, deregistration_during_a_put)
{
    const std::string data = pattern(4 * MIB, 3);
    region &memory         = new_region(*m_target, data.size());
    completion done;

    /* With no acks it gets no further than its window. */
    m_initiator->sockets.deafen();
    ASSERT_EQ(UCS_INPROGRESS, put(m_bystander, data, memory.at, done));
    wait([&] { return memcmp(memory.data, data.data(), 64) == 0; });
    memory.deregister();
    memory.forbid();
    m_initiator->sockets.deafen(false);
    EXPECT_EQ(UCS_ERR_CONNECTION_RESET, wait(done));
    link(*m_initiator, *m_target);
}

TEST_P(dgram_rma, invalidation_waits_for_the_last_registration)
{
    region &memory                   = new_region(*m_target, PAGE);
    uct_md_mem_dereg_params_t params = {};
    completion done;

    ASSERT_EQ(UCS_OK, uct_md_mem_reg(m_target->md, memory.data, memory.length,
                                     UCT_MD_MEM_ACCESS_ALL, &params.memh));
    params.field_mask = UCT_MD_MEM_DEREG_FIELD_MEMH |
                        UCT_MD_MEM_DEREG_FIELD_FLAGS |
                        UCT_MD_MEM_DEREG_FIELD_COMPLETION;
    params.flags = UCT_MD_MEM_DEREG_FLAG_INVALIDATE;
    params.comp  = &done;
    ASSERT_EQ(UCS_OK, uct_md_mem_dereg_v2(m_target->md, &params));
    expect_success(PUT_SHORT, memory.at);
    EXPECT_EQ(0, done.calls);

    memory.deregister();
    EXPECT_EQ(1, done.calls);
    expect_refusal(FETCH, memory.at, memory, "no longer registered");
}

TEST_P(dgram_rma, target_computes)
{
    m_busy = m_target;
    expect_passive_service();
}

TEST_P(dgram_rma, target_computes_with_its_credit_spent)
{
    const auto next = [&](size_t i) {
        return send(m_bystander, pattern(8000, i));
    };
    size_t sent = 0;

    m_busy = m_target;
    for (double last = now(); now() < last + 0.1; run_for(0.001)) {
        for (; next(sent) == UCS_OK; ++sent) {
            last = now();
            ASSERT_LT(sent, 20000u);
        }
    }

    expect_passive_service();
    EXPECT_EQ(UCS_ERR_NO_RESOURCE, next(sent));
    EXPECT_TRUE(m_target->messages.empty());

    m_busy = nullptr;
    wait([&] { return m_target->messages.size() == sent; });
    for (size_t i = 0; i < sent; ++i) {
        ASSERT_TRUE(pattern(8000, i) == m_target->messages[i]) << i;
    }
}

TEST_P(dgram_rma, a_message_does_not_pass_a_put)
{
    const region &memory = new_region(*m_target, MIB);
    std::string data;

    m_target->on_message = [&](char *, size_t, unsigned) {
        EXPECT_TRUE(data == memory.bytes());
        return UCS_OK;
    };

    for (size_t i = 0; i < 10; ++i) {
        completion done;

        data = pattern(MIB, i);
        m_target->sockets.deafen(i % 2);
        ASSERT_EQ(UCS_INPROGRESS, put(m_bystander, data, memory.at, done));
        m_target->sockets.deafen(false);
        ASSERT_EQ(UCS_OK, retry([&] { return send(m_bystander, "placed"); }));
        wait([&] { return (m_target->messages.size() > i) && done.calls; });
    }
}

TEST_P(dgram_rma, a_fence_keeps_a_put_behind_a_get)
{
    const std::string content = pattern(MIB, 4);
    const region &memory      = new_region(*m_target, MIB);
    std::string copy(MIB, 0);
    completion read, written;

    memory.fill(content);
    ASSERT_EQ(UCS_INPROGRESS, get(m_bystander, copy, memory.at, read));
    ASSERT_EQ(UCS_OK, uct_ep_fence(m_bystander, 0));
    retry([&] {
        return put(m_bystander, m_buffer, memory.at + (MIB - m_buffer.size()),
                   written);
    });
    EXPECT_EQ(UCS_OK, wait(written));
    EXPECT_EQ(1, read.calls);
    EXPECT_TRUE(content == copy);
}

INSTANTIATE_TEST_SUITE_P(, dgram_rma, ASYNC_MODES, async_mode_name);
