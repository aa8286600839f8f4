noinst_LTLIBRARIES                += src/uct/dgram/libdgram.la
src_uct_dgram_libdgram_la_LIBADD   = src/ucs_ext/rdg/librdg.la \
                                     src/uct/compat/libcompat.la -luct -lucs -lm -ldl \
                                     -lpthread
src_uct_dgram_libdgram_la_SOURCES = \
    src/uct/dgram/backend.h \
    src/uct/dgram/dgram_async.c \
    src/uct/dgram/dgram_async.h \
    src/uct/dgram/dgram_ep.c \
    src/uct/dgram/dgram_ep.h \
    src/uct/dgram/dgram_iface.c \
    src/uct/dgram/dgram_iface.h \
    src/uct/dgram/dgram_md.c \
    src/uct/dgram/dgram_md.h \
    src/uct/dgram/dgram_offer.c \
    src/uct/dgram/dgram_offer.h \
    src/uct/dgram/dgram_query.c \
    src/uct/dgram/dgram_query.h \
    src/uct/dgram/dgram_report.c \
    src/uct/dgram/dgram_report.h \
    src/uct/dgram/dgram_send.c \
    src/uct/dgram/dgram_stats.c \
    src/uct/dgram/dgram_stats.h \
    src/uct/dgram/dgram_stats_monitor.c \
    src/uct/dgram/dgram_stats_sample.c \
    src/uct/dgram/dgram_stats_wire.h \
    src/uct/dgram/dgram_trace.c \
    src/uct/dgram/dgram_visit.c \
    src/uct/dgram/dgram_visit.h
