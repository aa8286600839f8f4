/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef TEST_NETNS_H_
#define TEST_NETNS_H_

#include <gtest/gtest.h>

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <string>


/* Gives a case network namespaces of its own, by name. The thread is in the one
 * that it entered last. Without the right to make them, the case is skipped. */
class netns_test : public testing::Test {
protected:
    void SetUp() override
    {
        m_home = open_current();
        if (unshare(CLONE_NEWNET) != 0) {
            GTEST_SKIP() << "making a network namespace needs CAP_SYS_ADMIN";
        }
    }

    void TearDown() override
    {
        setns(m_home, CLONE_NEWNET);
        close(m_home);
        for (const auto &host : m_hosts) {
            close(host.second);
        }
    }

    void enter(const std::string &host)
    {
        if (m_hosts.count(host) != 0) {
            ASSERT_EQ(0, setns(m_hosts[host], CLONE_NEWNET));
            return;
        }

        ASSERT_EQ(0, unshare(CLONE_NEWNET));
        m_hosts[host] = open_current();
        ip(host, "link set lo up");
    }

    /* Runs commands of ip(8), separated by ';' */
    void ip(const std::string &host, const std::string &commands)
    {
        const std::string line = "echo '" + commands +
                                 "' | tr ';' '\\n' | "
                                 "PATH=$PATH:/usr/sbin:/sbin ip -batch -";

        ASSERT_NO_FATAL_FAILURE(enter(host));
        /* NOLINTNEXTLINE(cert-env33-c) */
        ASSERT_EQ(0, system(line.c_str())) << commands;
    }

    /* A veth pair called @a device at both ends, with an address at each */
    void link(const std::string &device, const std::string &host1,
              const std::string &addr1, const std::string &host2,
              const std::string &addr2)
    {
        ASSERT_NO_FATAL_FAILURE(enter(host2));
        ip(host1, "link add name " + device + " type veth peer name " + device +
                          " netns /proc/" + std::to_string(getpid()) + "/fd/" +
                          std::to_string(m_hosts[host2]));
        raise(host1, device, addr1);
        raise(host2, device, addr2);
    }

    void raise(const std::string &host, const std::string &device,
               const std::string &addr)
    {
        const char *flags = (addr.find(':') != std::string::npos) ? " nodad" :
                                                                    "";

        ip(host, "link set " + device + " addrgenmode none; link set " +
                         device + " up" +
                         (addr.empty() ? "" :
                                         ("; addr add " + addr + " dev " +
                                          device + flags)));
    }

private:
    static int open_current()
    {
        return open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
    }

    int m_home = -1;
    std::map<std::string, int> m_hosts;
};

#endif
