noinst_LTLIBRARIES += src/ucs_ext/rdg/librdg.la

src_ucs_ext_rdg_librdg_la_SOURCES = \
	src/ucs_ext/rdg/ack.c \
	src/ucs_ext/rdg/ack.h \
	src/ucs_ext/rdg/am.c \
	src/ucs_ext/rdg/am.h \
	src/ucs_ext/rdg/congestion.c \
	src/ucs_ext/rdg/congestion.h \
	src/ucs_ext/rdg/conn.c \
	src/ucs_ext/rdg/conn.h \
	src/ucs_ext/rdg/counters.h \
	src/ucs_ext/rdg/crc32c.c \
	src/ucs_ext/rdg/crc32c.h \
	src/ucs_ext/rdg/credit.h \
	src/ucs_ext/rdg/engine.c \
	src/ucs_ext/rdg/engine.h \
	src/ucs_ext/rdg/ep.c \
	src/ucs_ext/rdg/flight.c \
	src/ucs_ext/rdg/flight.h \
	src/ucs_ext/rdg/flush.c \
	src/ucs_ext/rdg/handshake.c \
	src/ucs_ext/rdg/input.c \
	src/ucs_ext/rdg/inspect.c \
	src/ucs_ext/rdg/io.h \
	src/ucs_ext/rdg/op.c \
	src/ucs_ext/rdg/op.h \
	src/ucs_ext/rdg/output.c \
	src/ucs_ext/rdg/pmtu.c \
	src/ucs_ext/rdg/pmtu.h \
	src/ucs_ext/rdg/pool.c \
	src/ucs_ext/rdg/pool.h \
	src/ucs_ext/rdg/rdg.h \
	src/ucs_ext/rdg/region.c \
	src/ucs_ext/rdg/region.h \
	src/ucs_ext/rdg/rma.h \
	src/ucs_ext/rdg/rma_initiator.c \
	src/ucs_ext/rdg/rma_target.c \
	src/ucs_ext/rdg/rtt.h \
	src/ucs_ext/rdg/rx_stream.c \
	src/ucs_ext/rdg/rx_stream.h \
	src/ucs_ext/rdg/table.c \
	src/ucs_ext/rdg/table.h \
	src/ucs_ext/rdg/timer.c \
	src/ucs_ext/rdg/tx_stream.c \
	src/ucs_ext/rdg/tx_stream.h \
	src/ucs_ext/rdg/wire.c \
	src/ucs_ext/rdg/wire.h
