/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include <common/seed.h>
#include <ucs_ext/net/frame.h>

#include <gtest/gtest.h>

#include <arpa/inet.h>
#include <random>
#include <vector>

using bytes_t = std::vector<uint8_t>;


/* The parameter is the family. */
class frame : public testing::TestWithParam<int> {
protected:
    frame() : m_random(test_seed())
    {
        m_source = {ip(is_ipv4() ? "10.77.0.1" : "fd77::1"),
                    {2, 0, 0, 0, 0, 1},
                    7001};
        m_dest   = {ip(is_ipv4() ? "10.77.0.2" : "fd77::2"),
                    {2, 0, 0, 0, 0, 2},
                    7002};
        m_filter = {ip("10.77.0.2"), ip("fd77::2"), 7002, 5};
    }

    static bool is_ipv4()
    {
        return GetParam() == AF_INET;
    }

    static size_t header_size()
    {
        return is_ipv4() ? UCSX_FRAME_IPV4_HEADER : UCSX_FRAME_IPV6_HEADER;
    }

    static ucsx_ip_t ip(const char *text)
    {
        ucsx_ip_t result;

        EXPECT_TRUE(ucsx_ip_parse(text, strlen(text), &result));
        return result;
    }

    bytes_t make(const bytes_t &payload,
                 ucsx_frame_sums_t sums = UCSX_FRAME_SUMS_SOFTWARE) const
    {
        bytes_t bytes(header_size() + payload.size(), 0xee);
        ucsx_frame_header_t header;

        ucsx_frame_header_init(&header, &m_source, &m_dest);
        std::copy(payload.begin(), payload.end(), bytes.begin() + header.size);
        ucsx_frame_finish(&header, bytes.data(), payload.size(), sums);
        return bytes;
    }

    bytes_t random_bytes(size_t length)
    {
        bytes_t bytes(length);

        for (uint8_t &byte : bytes) {
            byte = m_random();
        }
        return bytes;
    }

    ucsx_frame_verdict_t
    parse(const bytes_t &bytes,
          ucsx_frame_sums_t sums = UCSX_FRAME_SUMS_SOFTWARE)
    {
        return ucsx_frame_parse(&m_filter, bytes.data(), bytes.size(), sums,
                                &m_datagram);
    }

    /* RFC 1071, a byte at a time */
    static unsigned
    sum(unsigned total, const bytes_t &bytes, size_t from, size_t to)
    {
        for (size_t i = from; i < to; ++i) {
            total += bytes[i] << (((i - from) % 2) ? 0 : 8);
            total = (total & 0xffff) + (total >> 16);
        }
        return total;
    }

    static unsigned pseudo_sum(const bytes_t &bytes)
    {
        size_t udp = header_size() - 8;

        return sum(IPPROTO_UDP + bytes.size() - udp, bytes,
                   udp - (is_ipv4() ? 8 : 32), udp);
    }

    static void set16(bytes_t &bytes, size_t offset, unsigned value)
    {
        bytes[offset]     = value >> 8;
        bytes[offset + 1] = value;
    }

    std::mt19937_64 m_random;
    ucsx_frame_end_t m_source, m_dest;
    ucsx_frame_filter_t m_filter;
    ucsx_frame_datagram_t m_datagram = {};
};

TEST_P(frame, every_length_has_good_sums_and_parses_back)
{
    ucsx_sockaddr_t source = ucsx_sockaddr_make(&m_source.ip, 7001, 0);

    for (size_t length = 0; length <= 9000; length += (length < 200) ? 1 : 97) {
        bytes_t bytes = make((length % 3) ? random_bytes(length) :
                                            bytes_t(length, 0xff));

        if (is_ipv4()) {
            ASSERT_EQ(0xffffu, sum(0, bytes, 14, 34)) << length;
        }
        ASSERT_EQ(0xffffu, sum(pseudo_sum(bytes), bytes, header_size() - 8,
                               bytes.size()));
        ASSERT_EQ(UCSX_FRAME_OK, parse(bytes)) << length;
        ASSERT_EQ(header_size(), m_datagram.offset);
        ASSERT_EQ(length, m_datagram.length);
        ASSERT_EQ(0, memcmp(&source.sa, &m_datagram.source.sa, sizeof(source)));
    }
}

TEST_P(frame, a_sum_of_zero_is_sent_as_ones)
{
    bytes_t bytes = make({0, 0});

    bytes = make({bytes[header_size() - 2], bytes[header_size() - 1]});
    EXPECT_EQ(0xff, bytes[header_size() - 2] & bytes[header_size() - 1]);
    EXPECT_EQ(UCSX_FRAME_OK, parse(bytes));
}

TEST_P(frame, a_device_gets_zeros_and_is_trusted)
{
    bytes_t bytes = make(random_bytes(50), UCSX_FRAME_SUMS_DEVICE);

    EXPECT_EQ(0, bytes[header_size() - 2] | bytes[header_size() - 1]);
    EXPECT_TRUE(!is_ipv4() || ((bytes[24] | bytes[25]) == 0));
    EXPECT_EQ(UCSX_FRAME_OK, parse(bytes, UCSX_FRAME_SUMS_DEVICE));
    EXPECT_EQ(UCSX_FRAME_CHECKSUM, parse(bytes));
}

TEST_P(frame, only_ipv4_may_have_no_udp_sum)
{
    bytes_t bytes = make(random_bytes(50));

    set16(bytes, header_size() - 2, 0);
    EXPECT_EQ(is_ipv4() ? UCSX_FRAME_OK : UCSX_FRAME_CHECKSUM, parse(bytes));
}

TEST_P(frame, an_unfinished_sum_passes_on_a_virtual_link_only)
{
    bytes_t bytes = make(bytes_t(50, 1));

    set16(bytes, header_size() - 2, pseudo_sum(bytes));
    EXPECT_EQ(UCSX_FRAME_OK, parse(bytes, UCSX_FRAME_SUMS_VIRTUAL));
    EXPECT_EQ(UCSX_FRAME_CHECKSUM, parse(bytes));
}

TEST_P(frame, every_flipped_bit_that_matters_is_noticed)
{
    const bytes_t good = make(bytes_t(77, 0x5a));

    for (size_t bit = size_t{8} * 12; bit < 8 * good.size(); ++bit) {
        size_t at     = bit / 8;
        bytes_t bytes = good;

        /* No sum covers IPv6's class, flow label and hop limit. */
        if (!is_ipv4() && (((at >= 14) && (at < 18)) || (at == 21))) {
            continue;
        }
        bytes[at] ^= 1 << (bit % 8);
        ASSERT_NE(UCSX_FRAME_OK, parse(bytes, UCSX_FRAME_SUMS_VIRTUAL)) << bit;
    }
}

TEST_P(frame, padding_is_ignored_and_truncation_is_not)
{
    bytes_t bytes = make(random_bytes(5));

    for (size_t size = 0; size < bytes.size(); ++size) {
        ASSERT_EQ(UCSX_FRAME_MALFORMED,
                  parse(bytes_t(bytes.data(), bytes.data() + size),
                        UCSX_FRAME_SUMS_DEVICE));
    }

    bytes.resize(100, 0x33);
    ASSERT_EQ(UCSX_FRAME_OK, parse(bytes));
    EXPECT_EQ(5u, m_datagram.length);

    for (unsigned length : {0, 7, 8 + 5 + 1}) {
        set16(bytes, header_size() - 4, length);
        EXPECT_EQ(UCSX_FRAME_MALFORMED, parse(bytes, UCSX_FRAME_SUMS_DEVICE));
    }
}

TEST_P(frame, others_traffic_is_foreign)
{
    const bytes_t good = make(random_bytes(20));
    /* Ethertype, protocol, address and port; IPv4's options and fragments */
    std::vector<std::pair<size_t, uint8_t>> changes = {
            {13, 0x06},
            {is_ipv4() ? 23 : 20, IPPROTO_TCP},
            {header_size() - 9, 3},
            {header_size() - 5, 0}};

    if (is_ipv4()) {
        changes.insert(changes.end(), {{14, 0x46}, {20, 0x20}, {21, 1}});
    }
    for (auto [offset, value] : changes) {
        bytes_t bytes = good;

        bytes[offset] = value;
        EXPECT_EQ(UCSX_FRAME_FOREIGN, parse(bytes, UCSX_FRAME_SUMS_DEVICE))
                << offset;
    }

    (is_ipv4() ? m_filter.ipv4 : m_filter.ipv6).family = AF_UNSPEC;
    EXPECT_EQ(UCSX_FRAME_FOREIGN, parse(good));
}

TEST_P(frame, a_source_that_cannot_be_answered_is_malformed)
{
    for (const char *text :
         {"0.0.0.0", "127.0.0.1", "224.0.0.1", "255.255.255.255", "::", "::1",
          "ff02::1", "::ffff:10.77.0.1"}) {
        m_source.ip = ip(text);
        if (m_source.ip.family == GetParam()) {
            EXPECT_EQ(UCSX_FRAME_MALFORMED, parse(make({1}))) << text;
        }
    }
}

TEST_P(frame, a_link_local_source_gets_its_scope)
{
    m_source.ip = ip(is_ipv4() ? "169.254.0.1" : "fe80::1");
    ASSERT_EQ(UCSX_FRAME_OK, parse(make({1})));
    EXPECT_EQ(is_ipv4() ? 0u : 5u, m_datagram.source.in6.sin6_scope_id);
}

INSTANTIATE_TEST_SUITE_P(families, frame, testing::Values(AF_INET, AF_INET6));
