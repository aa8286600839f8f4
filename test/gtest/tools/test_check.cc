/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include <common/seed.h>

#include <tools/check/measure.h>
#include <tools/check/output.h>
#include <tools/check/targets.h>

#include <gtest/gtest.h>

#include <random>


namespace {

/* The targets with spaces between them, or else the reason */
std::string read(const std::string &file)
{
    check_targets_t targets = {true, nullptr, 0, 0};
    ucsx_reason_t reason;
    std::string text;

    if (check_targets_add_file(&targets, file.data(), file.size(), &reason) !=
        UCS_OK) {
        text = reason.text;
    } else {
        for (size_t i = 0; i < targets.count; ++i) {
            text += std::string((i > 0) ? " " : "") + targets.targets[i].range;
        }
    }

    check_targets_cleanup(&targets);
    return text;
}

/* Runs the probes over a path that loses one in @a period of them. */
check_summary_t
measure(unsigned largest, unsigned mtu, unsigned period, double *time_p)
{
    check_measure_t state;
    unsigned size;

    check_measure_init(&state, largest);
    for (*time_p = 0; (size = check_measure_next_size(&state)) != 0;
         *time_p = std::max(*time_p, check_measure_due(&state))) {
        check_measure_sent(&state, size, *time_p);
        if ((size <= mtu) && ((state.count % period) != 0)) {
            *time_p += 0.001;
            check_measure_answered(&state, state.count - 1, size, *time_p);
        }
    }

    return check_measure_summary(&state);
}

} // namespace


TEST(host_file, forms_that_people_keep)
{
    EXPECT_EQ("a b c",
              read("a slots=4\nb SLOTS = 4 max_slots=8 # x\nme@c\tcpu=1"));
    EXPECT_EQ("a b c d",
              read("a:4\nb:2:ifhn=b-ib\nc:2 binding=user:0,1\nd 16"));
    EXPECT_EQ("n[01-04,07] m1 m[2-3]",
              read("n[01-04,07],m1\nNodeName=m[2-3] CPUs=4"));
    EXPECT_EQ("a:7000 a:7000-7003 n[1-2]",
              read("a:7000\na:7000-7003\nn[1-2]:4"));
    EXPECT_EQ("fd00::4 ::1 [fd00::1] fe80::4%eth0",
              read("fd00::4\n::1\n[fd00::1]:4\nfe80::4%eth0"));
    EXPECT_EQ("a b c", read("\xef\xbb\xbf"
                            "a\r\n\r\n  b\xc2\xa0\rc\x1a"));
    EXPECT_EQ("a b", read(std::string("\xff\xfe"
                                      "a\0\r\0\n\0b\0",
                                      10)));
    EXPECT_EQ("a b", read("\"a\",4\n\"b\";4"));
    EXPECT_EQ("a b", read(std::string("\xfe\xff\0a\0\n\0b", 8)));
}

TEST(host_file, a_bad_line_is_named)
{
    EXPECT_EQ(
            0u,
            read("a\r\n\r\n# c\r\nb slots=four").find("line 4: 'slots=four'"));
    EXPECT_EQ(0u, read("a\rb:x").find("line 2: 'x'"));
    EXPECT_EQ(0u, read("slots=4").find("line 1: 'slots=4'"));
    EXPECT_EQ(0u, read("a\nn[1-4").find("line 2: 'n[1-4'"));
    EXPECT_EQ(0u, read("4").find("line 1: '4'"));
    EXPECT_EQ(0u, read(std::string("a\0\033b", 4)).find("line 1: 'a??b'"));
    EXPECT_EQ(0u,
              read("a[1-600000]\nb[1-600000]").find("line 2: 'b[1-600000]'"));
}

TEST(host_file, random_round_trip)
{
    const char *hosts[] = {"n1", "N2.Site.org", "10.0.0.1", "r[01-08]",
                           "[fd00::1]"};
    const char *leads[] = {"", " ", "\t", "# n9\n", "\n\n"};
    const char *tails[] = {"",      ":4", " slots=4", "\tSlots = 2 ",
                           " # n9", "#",  " 8"};
    const char *ends[]  = {"\n", "\r\n", "\r"};
    std::mt19937_64 random(test_seed());
    const auto pick = [&random](const auto &choices) -> std::string {
        return choices[random() % std::size(choices)];
    };

    for (int i = 0; i < 2000; ++i) {
        std::string file = (i % 2) ? "\xef\xbb\xbf" : "", wanted;

        for (unsigned lines = 1 + (random() % 6); lines > 0; --lines) {
            const std::string host = pick(hosts);

            file += pick(leads) + host + pick(tails) + pick(ends);
            wanted += (wanted.empty() ? "" : " ") + host;
        }

        ASSERT_EQ(wanted, read(file)) << file;
    }
}

TEST(path_mtu, random_paths_are_measured_exactly)
{
    std::mt19937_64 random(test_seed());
    double time;

    for (int i = 0; i < 100; ++i) {
        const unsigned largest = 1280 + (random() % 64256);
        const unsigned mtu = (i % 5) ? (576 + (random() % (largest - 575))) :
                                       largest;
        const bool lossy   = i % 2;
        const check_summary_t summary = measure(
                largest, mtu, lossy ? (3 + (random() % 8)) : 1000, &time);

        ASSERT_EQ(mtu, summary.mtu) << largest;
        ASSERT_TRUE(summary.exact);
        ASSERT_EQ(lossy, summary.lost > 0);
        ASSERT_NEAR(0.001, summary.round_trip, 1e-6);
        ASSERT_LT(time, 4.0);
    }
}

TEST(json, names_stay_text)
{
    char *text  = nullptr;
    size_t size = 0;
    FILE *file  = open_memstream(&text, &size);
    check_output_t output;

    check_output_init(&output, file, true);
    check_output_text(&output, "a", "007");
    check_output_text(&output, "b", "\"\\\n\xc3\xa9\xff\xed\xa0\x80");
    check_output_number(&output, "c", -1);
    check_output_end(&output);
    fclose(file);
    EXPECT_STREQ("{\n  \"a\": \"007\",\n  \"b\": \"\\\"\\\\\\u000a\xc3\xa9"
                 "\\ufffd\\ufffd\\ufffd\\ufffd\",\n  \"c\": null\n}\n",
                 text);
    free(text);
}
