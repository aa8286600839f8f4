check_PROGRAMS += test/gtest/ucs_ext/rdg/test_rdg
TESTS          += test/gtest/ucs_ext/rdg/test_rdg

check_LTLIBRARIES += test/gtest/ucs_ext/rdg/libsim.la

test_gtest_ucs_ext_rdg_libsim_la_SOURCES = \
	test/gtest/ucs_ext/rdg/sim.cc \
	test/gtest/ucs_ext/rdg/sim.h \
	test/gtest/ucs_ext/rdg/sim_app.cc \
	test/gtest/ucs_ext/rdg/sim_app.h

# It handles millions of packets, so it is optimized even where tests are not.
$(test_gtest_ucs_ext_rdg_libsim_la_OBJECTS): CXXFLAGS += -O2

test_gtest_ucs_ext_rdg_test_rdg_LDFLAGS = $(AM_LDFLAGS) \
	-Wl,--wrap=ucs_malloc,--wrap=ucs_calloc,--wrap=ucs_realloc,--wrap=ucs_free
test_gtest_ucs_ext_rdg_test_rdg_LDADD = test/gtest/ucs_ext/rdg/libsim.la \
	src/ucs_ext/rdg/librdg.la $(GTEST_LINK)
test_gtest_ucs_ext_rdg_test_rdg_SOURCES = \
	test/gtest/ucs_ext/rdg/fixture.cc \
	test/gtest/ucs_ext/rdg/fixture.h \
	test/gtest/ucs_ext/rdg/test_faults.cc \
	test/gtest/ucs_ext/rdg/test_input.cc \
	test/gtest/ucs_ext/rdg/test_load.cc \
	test/gtest/ucs_ext/rdg/test_messages.cc \
	test/gtest/ucs_ext/rdg/test_modules.cc \
	test/gtest/ucs_ext/rdg/test_random.cc \
	test/gtest/ucs_ext/rdg/test_rma.cc \
	test/gtest/ucs_ext/rdg/test_trace.cc
