check_PROGRAMS += test/gtest/uct/sockcm/test_sockcm
TESTS          += test/gtest/uct/sockcm/test_sockcm

test_gtest_uct_sockcm_test_sockcm_CPPFLAGS = $(AM_CPPFLAGS) \
    -DSOCKCM_MODULE='"$(abs_top_builddir)/src/uct/sockcm/.libs/libuct_sockcm.so.0"'
test_gtest_uct_sockcm_test_sockcm_LDADD    = src/ucs_ext/net/libnet.la \
                                             $(GTEST_LINK) -luct -ldl
test_gtest_uct_sockcm_test_sockcm_SOURCES  = \
    test/gtest/uct/sockcm/fixture.cc \
    test/gtest/uct/sockcm/fixture.h \
    test/gtest/uct/sockcm/test_faults.cc \
    test/gtest/uct/sockcm/test_handshake.cc \
    test/gtest/uct/sockcm/test_listener.cc
EXTRA_test_gtest_uct_sockcm_test_sockcm_DEPENDENCIES = src/uct/sockcm/libuct_sockcm.la
