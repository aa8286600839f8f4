/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "fixture.h"

#include <common/seed.h>

#include <random>

using namespace fake;

class ibud_addressing : public ibud {};

TEST_F(ibud_addressing, lids_alone_with_no_grh)
{
    device &a = add_ib("a", 5), &b = add_ib("b", 9);

    exchange(open(a, {{"SL", "3"}}), open(b));
    EXPECT_EQ(a.with_grh + b.with_grh, 0u);
    EXPECT_EQ(a.last_ah.dlid, 9);
    EXPECT_EQ(a.last_ah.sl, 3);
    EXPECT_EQ(b.last_ah.dlid, 5);
}

TEST_F(ibud_addressing, one_port_that_requires_a_grh_gets_it_both_ways)
{
    device &a = add_ib("a", 5), &b = add_ib("b", 9), &c = add_ib("c", 10);

    b.ports[0].flags = IBV_QPF_GRH_REQUIRED;
    node &middle     = open(b);
    exchange(open(a), middle);
    exchange(middle, open(c));
    EXPECT_EQ(a.with_grh + b.with_grh + c.with_grh,
              a.sends + b.sends + c.sends);
}

TEST_F(ibud_addressing, global_setting_carries_the_traffic_class)
{
    device &a = add_ib("a", 5), &b = add_ib("b", 9);

    exchange(open(a, {{"GLOBAL", "y"}, {"TRAFFIC_CLASS", "106"}}), open(b));
    EXPECT_EQ(a.with_grh, a.sends);
    EXPECT_EQ(a.last_ah.grh.traffic_class, 106);
}

TEST_F(ibud_addressing, pkey_is_found_by_value)
{
    device &a = add_ib("a", 5), &b = add_ib("b", 9);

    a.ports[0].pkeys = {0xffff, 0, 0x0012, 0x8012};
    b.ports[0].pkeys = {0x7fff, 0x0012, 0x8034};
    exchange(open(a, {{"PKEY", "0x12"}}), open(b, {{"PKEY", "0x8012"}}));
    EXPECT_EQ(a.last_init.pkey_index, 3);
    EXPECT_EQ(b.last_init.pkey_index, 1);

    open(b);
    EXPECT_EQ(b.last_init.pkey_index, 2);
}

TEST_F(ibud_addressing, mismatches_are_named_with_both_gids)
{
    device &a = add_ib("a", 5), &b = add_ib("b", 9), &far = add_ib("far", 3);
    device &v1 = add_roce("v1", {{0, {"10.0.0.1", IBV_GID_TYPE_ROCE_V1}}});
    device &v4 = add_roce("v4", {{0, {"10.0.0.2"}}});
    device &v6 = add_roce("v6", {{0, {"fd00::3"}}});

    a.ports[0].pkeys = b.ports[0].pkeys = {0xffff, 0x0012};
    far.ports[0].gids[0].address        = "fec0::2:3";
    EXPECT_HAS(open(a).why_not(open(b, {{"PKEY", "0x12"}})), "UCX_IB_UD_PKEY");
    EXPECT_HAS(open(a, {{"PKEY", "0x12"}}).why_not(open(b, {{"PKEY", "0x12"}})),
               "0x0012 and 0x0012");
    EXPECT_HAS(open(a).why_not(open(b, {{"QKEY", "0x1"}})), "UCX_IB_UD_QKEY");
    EXPECT_HAS(open(a).why_not(open(far)), "another InfiniBand subnet");
    EXPECT_HAS(open(a).why_not(open(v4)),
               "we use InfiniBand and it uses RoCE v2");
    EXPECT_HAS(open(v1).why_not(open(v4)), "UCX_IB_UD_ROCE_VERSION");
    EXPECT_HAS(open(v4).why_not(open(v6)),
               "(GID 10.0.0.2) cannot reach GID fd00::3");
}

TEST_F(ibud_addressing, gid_tables_that_differ)
{
    device &a  = add_roce("a", {{0, {"fe80::1", IBV_GID_TYPE_ROCE_V1}},
                                {1, {"fe80::1"}},
                                {2, {"10.0.0.1", IBV_GID_TYPE_ROCE_V1}},
                                {3, {"169.254.0.1"}},
                                {6, {"fd00::1"}},
                                {9, {"10.0.0.1"}}});
    node &many = open(a);

    exchange(many, open(add_roce("v4", {{0, {"10.0.0.2"}}, {1, {"fe80::2"}}})));
    EXPECT_EQ(a.last_ah.grh.sgid_index, 9);
    exchange(open(add_roce("v6", {{0, {"fe80::3"}}, {4, {"fd00::3"}}})), many);
    EXPECT_EQ(a.last_ah.grh.sgid_index, 6);
    exchange(many, open(add_roce("local", {{2, {"fe80::4"}}})));
    EXPECT_EQ(a.last_ah.grh.sgid_index, 1);

    exchange(open(add_roce("v1", {{0, {"10.0.0.5", IBV_GID_TYPE_ROCE_V1}}})),
             open(a, {{"ROCE_VERSION", "v1"}}));
    EXPECT_EQ(a.last_ah.grh.sgid_index, 2);
}

TEST_F(ibud_addressing, settings_pick_among_gids)
{
    device &a = add_roce(
            "a", {{0, {"10.0.0.1"}}, {1, {"10.1.0.1"}}, {2, {"10.2.0.1"}}});
    node &b = open(add_roce("b", {{0, {"10.1.0.2"}}}));

    exchange(open(a, {{"SUBNETS", "192.0.2.0/24,10.1.0.0/16"}}), b);
    EXPECT_EQ(a.last_ah.grh.sgid_index, 1);
    exchange(open(a, {{"GID_INDEX", "2"}}), b);
    EXPECT_EQ(a.last_ah.grh.sgid_index, 2);
}

TEST_F(ibud_addressing, different_mtus_use_the_smaller)
{
    for (ibv_mtu mtu : {IBV_MTU_256, IBV_MTU_1024}) {
        for (bool small_first : {false, true}) {
            uint16_t lid  = 1 + world.devices.size();
            device &large = add_ib("l" + std::to_string(lid), lid);
            device &small = add_ib("s" + std::to_string(lid), lid + 1);

            small.ports[0].mtu = mtu;
            exchange(open(small_first ? small : large),
                     open(small_first ? large : small));
            EXPECT_EQ(large.largest, 128u << mtu);
            EXPECT_EQ(small.largest, 128u << mtu);
        }
    }
}

TEST_F(ibud_addressing, a_packet_for_another_gid_of_the_port_is_not_ours)
{
    node &a = open(add_roce("a", {{0, {"10.0.0.1"}}, {1, {"10.1.0.1"}}}));
    uint8_t grh[UCT_IBUD_GRH_SIZE] = {};
    ibv_wc wc                      = {};
    uct_ibud_peer_t peer;

    EXPECT_FALSE(uct_ibud_addr_of_packet(&a.backend().port, &wc, grh, &peer));
    memcpy(grh + 36, parse_gid("10.1.0.1").raw + 12, 4);
    EXPECT_FALSE(uct_ibud_addr_of_packet(&a.backend().port, &wc, grh, &peer));
    memcpy(grh + 36, parse_gid("10.0.0.1").raw + 12, 4);
    EXPECT_TRUE(uct_ibud_addr_of_packet(&a.backend().port, &wc, grh, &peer));
}

TEST_F(ibud_addressing, a_damaged_address_is_resolved_or_explained)
{
    std::mt19937_64 random(test_seed());

    for (node *end :
         {&open(add_ib("a", 5)), &open(add_roce("b", {{0, {"fd00::1"}}}))}) {
        for (int i = 0; i < 5000; ++i) {
            uct_ibud_iface_addr_t addr = end->address();
            ucsx_reason_t reason       = {};
            uct_ibud_peer_t peer;

            ((uint8_t *)&addr)[random() % sizeof(addr)] = random();
            if (uct_ibud_addr_resolve(&end->backend().port, nullptr, &addr,
                                      &peer, &reason) == UCS_OK) {
                ASSERT_LE(peer.qpn, 0xffffffu);
                ASSERT_GE(be16toh(addr.mtu), RDG_MIN_PACKET);
            } else {
                ASSERT_NE(strstr(reason.text, "GID"), nullptr);
            }
        }
    }
}

TEST_F(ibud_addressing, bad_settings_are_named)
{
    const std::pair<std::string, std::string> bad[] = {
            {"SL", "16"},
            {"TRAFFIC_CLASS", "256"},
            {"QKEY", "0x80000000"},
            {"PKEY", "0x8000"},
            {"PKEY", "0x12"},
            {"GID_INDEX", "7"},
            {"SUBNETS", "10.0/x"},
            {"SUBNETS", "10.9.0.0/16"},
            {"ROCE_VERSION", "v1"},
            {"TX_QUEUE_LEN", "0"},
            {"RX_QUEUE_LEN", "3"},
            {"TX_INLINE", "1k"},
            {"ODP", "y"}};
    device &a = add_roce("a", {{0, {"10.0.0.1"}}});

    for (const auto &setting : bad) {
        EXPECT_NE(node(a, {setting}).status, UCS_OK) << setting.first;
        EXPECT_HAS(take_log(), "UCX_IB_UD_" + setting.first);
    }
}
