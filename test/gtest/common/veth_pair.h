/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef TEST_VETH_PAIR_H_
#define TEST_VETH_PAIR_H_

#include <ucs_ext/net/ip.h>

#include <gtest/gtest.h>

#include <chrono>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <string>
#include <unistd.h>

/**
 * Two new network namespaces, joined by a veth pair whose ends are both eth0.
 * The near one has 10.77.0.1, fd77::1 and MAC 02:00:00:00:00:01; the far one
 * has 2 in their place. The test's thread is in the near one.
 */
class veth_pair : public testing::Test {
protected:
    void SetUp() override
    {
        m_home = open_current();
        if (unshare(CLONE_NEWNET) != 0) {
            GTEST_SKIP() << "cannot make a network namespace: "
                         << strerror(errno);
        }
        m_far = open_current();
        ASSERT_EQ(0, unshare(CLONE_NEWNET));
        m_near = open_current();

        /* With different indexes, the kernel reports the carrier at once. */
        run("ip link add eth0 index 10 numtxqueues 4 numrxqueues 4 type veth "
            "peer name eth0 index 11 numtxqueues 4 numrxqueues 4 netns /proc/" +
            std::to_string(getpid()) + "/fd/" + std::to_string(m_far));
        configure("1");
        in_far([&] { configure("2"); });
        run("for i in $(seq 200); do ip link show eth0 | grep -q 'state UP' && "
            "exit; sleep 0.01; done; false");
    }

    void TearDown() override
    {
        if (m_far >= 0) {
            EXPECT_EQ(0, setns(m_home, CLONE_NEWNET));
            close(m_near);
            close(m_far);
        }
        close(m_home);
    }

    static void run(const std::string &command)
    {
        // NOLINTNEXTLINE(cert-env33-c): the commands are the test's own
        ASSERT_EQ(0, system(("PATH=$PATH:/usr/sbin:/sbin; " + command).c_str()))
                << command;
    }

    template <typename F> void in_far(F function)
    {
        ASSERT_EQ(0, setns(m_far, CLONE_NEWNET));
        function();
        ASSERT_EQ(0, setns(m_near, CLONE_NEWNET));
    }

    void run_far(const std::string &command)
    {
        in_far([&] { run(command); });
    }

    /* Whether @a condition comes true within ten seconds */
    template <typename F> static bool eventually(F condition)
    {
        auto end = std::chrono::steady_clock::now() + std::chrono::seconds(10);

        while (!condition()) {
            if (std::chrono::steady_clock::now() > end) {
                return false;
            }
            usleep(200);
        }
        return true;
    }

    static ucsx_ip_t ip(const std::string &text)
    {
        ucsx_ip_t result;

        EXPECT_TRUE(ucsx_ip_parse(text.data(), text.size(), &result)) << text;
        return result;
    }

private:
    static int open_current()
    {
        return open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
    }

    static void configure(const std::string &n)
    {
        run("ip link set lo up && ip link set eth0 addrgenmode none address "
            "02:00:00:00:00:0" +
            n +
            " && ip link set eth0 up && "
            "ip addr add 10.77.0." +
            n +
            "/24 dev eth0 && "
            "ip addr add fd77::" +
            n + "/64 dev eth0 nodad");
    }

    int m_home = -1;
    int m_near = -1;
    int m_far  = -1;
};

#endif
